#include "runtime/kernel/emit_loops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <ranges>

#include "runtime/kernel/emit_arithmetic.h"
#include "runtime/kernel/emit_cast.h"
#include "runtime/kernel/emit_memory.h"
#include "runtime/tensor/promotion.h"

namespace glassine::kernel {
namespace {

// A reduction down columns takes a whole cache line of each row.
constexpr int kColumnLanes = 16;

Opcode combiner_of(StoreKind kind) {
  return kind == StoreKind::max ? Opcode::max : kind == StoreKind::min ? Opcode::min : Opcode::add;
}

// A place in the loops.
struct Point {
  std::vector<Reg> addresses;  // Of each operand's first lane.
  Reg mask;                    // Empty outside the tail.
};

// The reductions so far, in the order of their stores.
using Running = std::vector<Reg>;

class LoopEmitter {
 public:
  LoopEmitter(LLVMValueRef function, LLVMBuilderRef builder, const Body& body, const Loops& loops,
              const Target& target)
      : function_(function),
        builder_(builder),
        context_(LLVMGetTypeContext(LLVMTypeOf(function))),
        body_(body),
        loops_(loops),
        has_f16c_(target.isa >= Isa::avx2),
        levels_(levels_of(body, loops)),
        lanes_(choose_lanes(target)),
        values_(body.instructions.size()) {}

  void emit() {
    LLVMPositionBuilderAtEnd(builder_, new_block());
    Point origin;
    for (size_t i = 0; i < loops_.strides.size(); ++i) {
      origin.addresses.push_back(argument(0, i, LLVMPointerTypeInContext(context_, 0)));
    }
    LLVMTypeRef int64 = LLVMInt64TypeInContext(context_);
    for (int axis = 0; axis < loops_.rank; ++axis) sizes_.push_back(argument(1, axis, int64));
    for (size_t i = 0; i < loops_.strides.size() * (loops_.rank + 1); ++i)
      strides_.push_back(argument(2, i, int64));
    compute(Level::invariant, origin);
    nest(0, origin, {});
    LLVMBuildRet(builder_, LLVMConstNull(LLVMInt32TypeInContext(context_)));
  }

 private:
  int choose_lanes(const Target& target) const {
    // No processor has vectors of 128-bit elements.
    if (std::ranges::count(body_.instructions, DType::complex128, &Instruction::dtype) > 0) return 1;
    // Lanes of a scatter could land on one element.
    const Store* scatter = body_.scatter();
    if (scatter && (levels_[scatter->index] == Level::varying || !moves(scatter->operand))) return 1;
    if (std::ranges::none_of(loops_.strides, [](Stride s) { return level_of(s) == Level::varying; })) {
      // A single element. A reduction of a broadcast value gets here too.
      return 1;
    }
    if (is_columnwise()) return kColumnLanes;
    // These are long chains. Two registers at a time give the processor another to work on while it waits.
    const auto is_chain = [&](const Instruction& i) {
      return i.opcode >= Opcode::exp && i.opcode <= Opcode::erf && i.dtype == DType::float32 &&
             levels_[&i - body_.instructions.data()] == Level::varying;
    };
    const auto chains = std::ranges::count_if(body_.instructions, is_chain);
    return target.lanes() * (chains == 1 || chains == 2 ? 2 : 1);
  }

  bool is_columnwise() const { return loops_.vector_axis != loops_.rank - 1; }
  bool moves(int64_t operand) const { return level_of(loops_.strides[operand]) == Level::varying; }
  LLVMBasicBlockRef new_block() const { return LLVMAppendBasicBlockInContext(context_, function_, ""); }
  Reg int64(int64_t value) const {
    return {builder_, LLVMConstInt(LLVMInt64TypeInContext(context_), value, true)};
  }
  Reg stride(int64_t operand, int axis) const { return strides_[operand * (loops_.rank + 1) + axis]; }

  Reg argument(unsigned parameter, size_t index, LLVMTypeRef type) const {
    const Reg address = emit_offset({builder_, LLVMGetParam(function_, parameter)}, int64(8 * index));
    return address.wrap(LLVMBuildLoad2(builder_, type, address.get(), ""));
  }

  Reg lane_numbers(int bits) const {
    std::vector<LLVMValueRef> numbers(lanes_);
    for (int i = 0; i < lanes_; ++i)
      numbers[i] = LLVMConstInt(LLVMIntTypeInContext(context_, bits), i, false);
    return {builder_, LLVMConstVector(numbers.data(), lanes_)};
  }

  // The bytes between neighbours of a unit-stride operand are a constant, which addressing modes can use.
  int64_t element_bytes(int64_t operand) const {
    for (const Instruction& instruction : body_.instructions) {
      if (reads_operand(instruction.opcode) && instruction.immediate == operand) {
        return instruction.opcode == Opcode::position ? 1 : item_size(instruction.dtype);
      }
    }
    return item_size(body_.stored_dtype(*std::ranges::find(body_.stores, operand, &Store::operand)));
  }

  DType dtype_of(int32_t value) const { return body_.instructions[value].dtype; }

  Point advance(Point point, int axis, Reg index) const {
    for (int64_t operand = 0; operand < std::ssize(point.addresses); ++operand) {
      const Stride kind = loops_.strides[operand];
      const bool is_vector_axis = axis == loops_.vector_axis;
      if (kind == Stride::fixed || (is_vector_axis && kind == Stride::zero)) continue;
      const Reg step =
          is_vector_axis && kind == Stride::unit ? int64(element_bytes(operand)) : stride(operand, axis);
      point.addresses[operand] = emit_offset(point.addresses[operand], index * step);
    }
    return point;
  }

  static void add_incoming(Reg phi, Reg value, LLVMBasicBlockRef block) {
    LLVMValueRef incoming = value.get();
    LLVMAddIncoming(phi.get(), &incoming, &block, 1);
  }
  static void add_incoming(const Running& phis, const Running& values, LLVMBasicBlockRef block) {
    for (size_t i = 0; i < phis.size(); ++i) add_incoming(phis[i], values[i], block);
  }

  Reg phi_from(Reg value, LLVMBasicBlockRef block) const {
    const Reg phi = value.wrap(LLVMBuildPhi(builder_, value.type(), ""));
    add_incoming(phi, value, block);
    return phi;
  }
  Running phi_from(Running values, LLVMBasicBlockRef block) const {
    for (Reg& value : values) value = phi_from(value, block);
    return values;
  }

  // These two thread `carried` through `body`.
  Running loop(Reg end, int step, const Running& carried,
               const std::function<Running(Reg, const Running&)>& body) {
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder_);
    LLVMBasicBlockRef top = new_block();
    LLVMBuildBr(builder_, top);
    LLVMPositionBuilderAtEnd(builder_, top);
    const Reg index = phi_from(int64(0), before);
    const Running running = phi_from(carried, before);
    Running result = body(index, running);
    const Reg next = index + int64(step);
    add_incoming(index, next, LLVMGetInsertBlock(builder_));
    add_incoming(running, result, LLVMGetInsertBlock(builder_));
    LLVMBasicBlockRef after = new_block();
    LLVMBuildCondBr(builder_, next.compare(LLVMIntSLT, end).get(), top, after);
    LLVMPositionBuilderAtEnd(builder_, after);
    return result;
  }

  Running unless_zero(Reg count, const Running& carried, const std::function<Running()>& body) {
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder_);
    LLVMBasicBlockRef then = new_block();
    LLVMBasicBlockRef after = new_block();
    LLVMBuildCondBr(builder_, count.compare(LLVMIntNE, int64(0)).get(), then, after);
    LLVMPositionBuilderAtEnd(builder_, then);
    const Running result = body();
    LLVMBasicBlockRef last = LLVMGetInsertBlock(builder_);
    LLVMBuildBr(builder_, after);
    LLVMPositionBuilderAtEnd(builder_, after);
    Running merged = phi_from(carried, before);
    add_incoming(merged, result, last);
    return merged;
  }

  Running nest(int axis, const Point& point, Running carried) {
    if (axis == loops_.rank) return visit(point, carried);
    if (axis == loops_.first_reduced && carried.empty()) {
      auto reductions =
          body_.stores | std::views::filter([](const Store& s) { return is_reduction(s.kind); });
      for (const Store& store : reductions) carried.push_back(reduction_identity(store));
      carried = nest(axis, point, carried);
      for (auto result = carried.begin(); const Store& store : reductions)
        store_reduction(point, store, *result++);
      return {};
    }
    const auto inner = [&](Reg index, const Running& running) {
      return nest(axis + 1, advance(point, axis, index), running);
    };
    if (axis == loops_.vector_axis && !is_columnwise()) compute(Level::uniform, point);
    if (axis != loops_.vector_axis || lanes_ == 1) return loop(sizes_[axis], 1, carried, inner);

    const Reg left_over = sizes_[axis] & (lanes_ - 1);
    const Reg whole = sizes_[axis] - left_over;
    carried = unless_zero(whole, carried, [&] { return loop(whole, lanes_, carried, inner); });
    return unless_zero(left_over, carried, [&] {
      Point tail = advance(point, axis, whole);
      tail.mask = lane_numbers(32).compare(LLVMIntSLT, left_over.resize(32).splat(lanes_));
      return nest(axis + 1, tail, carried);
    });
  }

  Running visit(const Point& point, Running carried) {
    auto running = carried.begin();
    if (is_columnwise()) compute(Level::uniform, point);
    compute(Level::varying, point);
    for (const Store& store : body_.stores) {
      const DType dtype = dtype_of(store.value);
      const Reg value = values_[store.value].splat(lanes_);
      if (is_reduction(store.kind) && loops_.sums_in_memory) {
        add_to(address(point, store.operand), body_.accumulator_dtype(store),
               emit_cast(value, dtype, body_.accumulator_dtype(store), has_f16c_), point.mask);
      } else if (is_reduction(store.kind)) {
        const DType wide = body_.accumulator_dtype(store);
        const Reg combined = emit_arithmetic(combiner_of(store.kind), wide, *running,
                                             emit_cast(value, dtype, wide, has_f16c_));
        *running = point.mask && !is_columnwise() ? select(point.mask, combined, *running) : combined;
        ++running;
      } else if (store.kind == StoreKind::scatter_add) {
        add_to(address(point, store.operand, values_[store.index]), dtype, value, point.mask);
      } else {
        const Reg index = store.kind == StoreKind::scatter ? values_[store.index] : Reg();
        emit_store(address(point, store.operand, index), dtype, value, point.mask);
      }
    }
    return carried;
  }

  void add_to(Reg target, DType dtype, Reg value, Reg mask) const {
    const Reg old = emit_load(target, dtype, lanes_, mask);
    emit_store(target, dtype, emit_arithmetic(Opcode::add, dtype, old, value), mask);
  }

  // One pointer where the lanes are consecutive or the same element, else a pointer per lane.
  Reg address(const Point& point, int64_t operand, Reg index = {}) const {
    Reg result = point.addresses[operand];
    if (index) result = emit_offset(result, index * stride(operand, loops_.rank).splat(index.lanes()));
    const bool is_consecutive = loops_.strides[operand] == Stride::unit && result.lanes() == 1;
    if (lanes_ == 1 || !moves(operand) || is_consecutive) return result;
    return emit_offset(result, lane_offsets(operand));
  }

  Reg lane_offsets(int64_t operand) const {
    return lane_numbers(64) * stride(operand, loops_.vector_axis).splat(lanes_);
  }

  void compute(Level level, const Point& point) {
    const int lanes = level == Level::varying ? lanes_ : 1;
    for (size_t i = 0; i < values_.size(); ++i) {
      if (levels_[i] == level) values_[i] = evaluate(body_.instructions[i], point, lanes);
    }
  }

  Reg evaluate(const Instruction& instruction, const Point& point, int lanes) {
    const auto input = [&](int32_t i) { return i < 0 ? Reg() : values_[i].splat(lanes); };
    const int64_t operand = instruction.immediate;
    switch (instruction.opcode) {
      case Opcode::constant:
        return constant(instruction.dtype, instruction.immediate);
      case Opcode::load:
        return emit_load(address(point, operand), instruction.dtype, lanes, point.mask);
      case Opcode::gather:
        return emit_load(address(point, operand, values_[instruction.a]), instruction.dtype, lanes,
                         point.mask);
      case Opcode::position: {
        const Reg first = point.addresses[operand].convert(LLVMPtrToInt, LLVMInt64TypeInContext(context_));
        return lanes == 1 ? first : first.splat(lanes) + lane_offsets(operand);
      }
      case Opcode::check:
        stop_unless(input(instruction.a), input(instruction.b), lanes > 1 ? point.mask : Reg());
        return input(instruction.c);
      case Opcode::copy:
        return input(instruction.a);
      case Opcode::cast:
        return emit_cast(input(instruction.a), dtype_of(instruction.a), instruction.dtype, has_f16c_);
      default:
        return emit_arithmetic(instruction.opcode, dtype_of(instruction.a), input(instruction.a),
                               input(instruction.b), input(instruction.c), instruction.immediate);
    }
  }

  Reg constant(DType dtype, int64_t bits) const {
    const Reg zero(builder_, LLVMConstNull(register_type(context_, widened(dtype))));
    if (!is_floating(dtype)) return zero.integer(bits);
    return emit_cast(zero.real(std::bit_cast<double>(bits)), widened(dtype), dtype, false);
  }

  void stop_unless(Reg condition, Reg culprit, Reg mask) {
    const Reg failed = (mask ? mask & ~condition : ~condition)
                           .convert(LLVMBitCast, LLVMIntTypeInContext(context_, condition.lanes()));
    LLVMBasicBlockRef stop = new_block();
    LLVMBasicBlockRef go_on = new_block();
    LLVMBuildCondBr(builder_, failed.compare(LLVMIntNE, failed.integer(0)).get(), stop, go_on);
    LLVMPositionBuilderAtEnd(builder_, stop);
    if (culprit.lanes() > 1) {
      const Reg first = call_intrinsic("llvm.cttz", {failed.resize(32), int64(0).resize(1)});
      culprit = culprit.wrap(LLVMBuildExtractElement(builder_, culprit.get(), first.get(), ""));
    }
    LLVMBuildStore(builder_, culprit.get(), LLVMGetParam(function_, 3));
    LLVMBuildRet(builder_, int64(1).resize(32).get());
    LLVMPositionBuilderAtEnd(builder_, go_on);
  }

  Reg reduction_identity(const Store& store) const {
    const StoreKind kind = store.kind;
    const DType dtype = body_.accumulator_dtype(store);
    const Reg zero = constant(dtype, 0).splat(lanes_);
    if (kind == StoreKind::sum) return zero;
    if (is_floating(dtype)) return zero.real(kind == StoreKind::max ? -INFINITY : INFINITY);
    const Reg lowest = is_signed_integer(dtype) ? zero.integer(uint64_t{1} << (zero.bits() - 1)) : zero;
    return kind == StoreKind::max ? lowest : ~lowest;
  }

  void store_reduction(const Point& point, const Store& store, Reg result) {
    const DType dtype = body_.stored_dtype(store);
    if (!is_columnwise()) result = combine_lanes(store, result);
    emit_store(address(point, store.operand), dtype,
               emit_cast(result, body_.accumulator_dtype(store), dtype, has_f16c_), point.mask);
  }

  Reg combine_lanes(const Store& store, Reg vector) const {
    if (lanes_ == 1) return vector;
    for (int distance = lanes_ / 2; distance > 0; distance /= 2) {
      const Reg partners = lane_numbers(32) ^ lane_numbers(32).integer(distance);
      const Reg swapped =
          vector.wrap(LLVMBuildShuffleVector(builder_, vector.get(), vector.get(), partners.get(), ""));
      vector = emit_arithmetic(combiner_of(store.kind), body_.accumulator_dtype(store), vector, swapped);
    }
    return vector.wrap(LLVMBuildExtractElement(builder_, vector.get(), int64(0).get(), ""));
  }

  LLVMValueRef function_;
  LLVMBuilderRef builder_;
  LLVMContextRef context_;
  const Body& body_;
  const Loops& loops_;
  bool has_f16c_;
  std::vector<Level> levels_;
  int lanes_;
  std::vector<Reg> values_, sizes_, strides_;
};

}  // namespace

void emit_kernel(LLVMModuleRef module, LLVMBuilderRef builder, const Body& body, const Loops& loops,
                 const Target& target, const std::string& symbol) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  std::array<LLVMTypeRef, 4> parameters{};
  parameters.fill(LLVMPointerTypeInContext(context, 0));
  LLVMTypeRef type =
      LLVMFunctionType(LLVMInt32TypeInContext(context), parameters.data(), parameters.size(), false);
  LLVMValueRef function = LLVMAddFunction(module, symbol.c_str(), type);
  // Spares each kernel its unwinding table.
  constexpr std::string_view kNoUnwind = "nounwind";
  LLVMAddAttributeAtIndex(
      function, static_cast<LLVMAttributeIndex>(LLVMAttributeFunctionIndex),
      LLVMCreateEnumAttribute(context, LLVMGetEnumAttributeKindForName(kNoUnwind.data(), kNoUnwind.size()),
                              0));
  LoopEmitter(function, builder, body, loops, target).emit();
}

}  // namespace glassine::kernel
