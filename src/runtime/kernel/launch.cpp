#include "runtime/kernel/launch.h"

#include <array>
#include <cstdlib>

#include "base/fail.h"
#include "runtime/kernel/kernel_cache.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/threads.h"
#include "runtime/tensor/layout.h"

namespace glassine::kernel {
namespace {

// Elements times weight_of that keep a thread busy for a few microseconds, well above the cost of
// starting it.
constexpr double kGrain = 1 << 17;
// Chunks of the vectorised axis are multiples of this, so that only the last has a tail.
constexpr int64_t kVectorChunk = 16;

struct Axis {
  int64_t size = 1;
  bool is_reduced = false;
  std::vector<int64_t> strides;  // In bytes, one per operand.
};

std::vector<Axis> axes_of(const Nest& nest) {
  std::vector<Axis> axes;
  for (size_t i = 0; i < nest.shape.size(); ++i) {
    if (nest.shape[i] == 1) continue;
    Axis& axis = axes.emplace_back(Axis{.size = nest.shape[i], .is_reduced = (nest.reduced >> i & 1) != 0});
    for (const OperandStrides& operand : nest.operands)
      axis.strides.push_back(operand.strides[i] * operand.element_bytes);
  }
  return axes;
}

// For a product, where no operand spans every axis: the inner loop should need no gathers.
void move_densest_last(std::vector<Axis>& axes, const Nest& nest) {
  const auto gathers = [&](const Axis& axis) {
    int count = 0;
    for (size_t i = 0; i < axis.strides.size(); ++i) {
      count += axis.strides[i] != 0 && axis.strides[i] != nest.operands[i].element_bytes;
    }
    return count;
  };
  const auto densest = std::ranges::min_element(axes.rbegin(), axes.rend(), {}, gathers);
  std::rotate(axes.rbegin(), densest, densest + 1);
}

// Walks memory in order: the result's, or in a reduction that of the input that spans the most axes.
void sort_by_stride(std::vector<Axis>& axes, const Body& body, const Nest& nest) {
  if (body.scatter() || axes.empty()) return;
  size_t leader = body.stores[0].operand;
  if (body.reduction()) {
    const auto spanned = [&](size_t operand) {
      return std::ranges::count_if(axes, [&](const Axis& axis) { return axis.strides[operand] != 0; });
    };
    for (size_t operand = 0; operand < axes[0].strides.size(); ++operand) {
      if (spanned(operand) > spanned(leader)) leader = operand;
    }
    if (spanned(leader) < std::ssize(axes)) return move_densest_last(axes, nest);
  }
  std::ranges::sort(axes, std::greater(), [&](const Axis& axis) { return std::abs(axis.strides[leader]); });
}

void move_reduced_last(std::vector<Axis>& axes) {
  auto kept_end = axes.begin();
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    if (!axis->is_reduced) std::rotate(kept_end++, axis, axis + 1);
  }
}

void coalesce(std::vector<Axis>& axes) {
  for (size_t i = axes.size(); i-- > 1;) {
    Axis& outer = axes[i - 1];
    const Axis& inner = axes[i];
    const auto continues = [&](int64_t a, int64_t b) { return a == b * inner.size; };
    if (outer.is_reduced != inner.is_reduced || !std::ranges::equal(outer.strides, inner.strides, continues))
      continue;
    outer.size *= inner.size;
    outer.strides = inner.strides;
    axes.erase(axes.begin() + static_cast<int64_t>(i));
  }
}

Loops arrange(std::vector<Axis>& axes, const Body& body, const Nest& nest) {
  sort_by_stride(axes, body, nest);
  const bool is_columnwise = !axes.empty() && !axes.back().is_reduced;
  move_reduced_last(axes);
  coalesce(axes);
  const auto kept = static_cast<int32_t>(std::ranges::count(axes, false, &Axis::is_reduced));
  if (axes.empty() || (body.reduction() && !axes.back().is_reduced)) {
    axes.push_back(
        {.is_reduced = body.reduction() != nullptr, .strides = std::vector<int64_t>(nest.operands.size())});
  }

  Loops loops{.rank = static_cast<int32_t>(axes.size())};
  loops.first_reduced = body.reduction() ? kept : loops.rank;
  loops.vector_axis = is_columnwise ? kept - 1 : loops.rank - 1;
  for (size_t i = 0; i < nest.operands.size(); ++i) {
    const int64_t inner = axes[loops.vector_axis].strides[i];
    if (std::ranges::all_of(axes, [&](const Axis& axis) { return axis.strides[i] == 0; })) {
      loops.strides.push_back(Stride::fixed);
    } else if (inner == 0) {
      loops.strides.push_back(Stride::zero);
    } else {
      loops.strides.push_back(inner == nest.operands[i].element_bytes ? Stride::unit : Stride::other);
    }
  }
  return loops;
}

// Nothing is read from the inputs of an empty sum: each result is zero.
Body zero_fill(const Body& body) {
  const Store& result = *body.reduction();
  return {.instructions = {{Opcode::constant, body.instructions[result.value].dtype}},
          .stores = {{StoreKind::assign, result.operand, 0}}};
}

}  // namespace

Launch::Launch(const Body& body, const Nest& nest, KernelBatch* batch) {
  GLASSINE_ASSERT(nest.operands.size() <= kMaxOperands);
  if (product(nest.shape) == 0) {
    if (nest.reduced == 0) return;
    Nest results{.shape = nest.shape, .operands = nest.operands};
    for (size_t i = 0; i < nest.shape.size(); ++i) {
      if (nest.reduced >> i & 1) results.shape[i] = 1;
    }
    for (int32_t i = 0; i < std::ssize(results.operands); ++i) {
      if (i != body.reduction()->operand) results.operands[i].strides = Strides(nest.shape.size(), 0);
    }
    *this = Launch(zero_fill(body), results, batch);
    return;
  }
  std::vector<Axis> axes = axes_of(nest);
  const Loops loops = arrange(axes, body, nest);
  for (const Axis& axis : axes) sizes_.push_back(axis.size);
  for (size_t i = 0; i < nest.operands.size(); ++i) {
    for (const Axis& axis : axes) strides_.push_back(axis.strides[i]);
    strides_.push_back(nest.operands[i].indexed * nest.operands[i].element_bytes);
  }
  split(body, loops);
  const bool splits_reduction = chunks_ > 1 && split_axis_ >= loops.first_reduced;
  const Body& code = splits_reduction ? plan_partial_results(body, loops, batch) : body;
  function_ = batch ? batch->find(code, loops) : get_function(code, loops);
}

void Launch::split(const Body& body, const Loops& loops) {
  const int threads =
      threads_for(static_cast<double>(product(sizes_)) * static_cast<double>(weight_of(body, loops)), kGrain);
  if (threads == 1) return;

  // The outermost axis that divides about evenly, or else the one that divides best.
  const Store* scatter = body.scatter();
  double best_speedup = 1;
  for (int axis = 0; axis < loops.rank && best_speedup < 0.8 * threads; ++axis) {
    if (scatter && strides_[scatter->operand * (loops.rank + 1) + axis] == 0) continue;
    const int64_t unit = axis == loops.vector_axis ? kVectorChunk : 1;
    const int64_t chunk = (sizes_[axis] + threads * unit - 1) / (threads * unit) * unit;
    const double speedup = static_cast<double>(sizes_[axis]) / static_cast<double>(chunk);
    if (speedup <= best_speedup) continue;
    best_speedup = speedup;
    split_axis_ = axis;
    chunk_size_ = chunk;
    chunks_ = static_cast<int>((sizes_[axis] + chunk - 1) / chunk);
  }
}

Body Launch::plan_partial_results(Body body, const Loops& loops, KernelBatch* batch) {
  Store& result = *std::ranges::find_if(body.stores, is_reduction, &Store::kind);
  const DType final_dtype = body.stored_dtype(result);
  // They stay in the accumulator's dtype, so that the split costs no precision.
  const DType partial_dtype = *(result.converted_to = body.accumulator_dtype());
  for (int axis = 0; axis < loops.rank; ++axis) {
    strides_[result.operand * (loops.rank + 1) + axis] *= item_size(partial_dtype) / item_size(final_dtype);
  }
  const int64_t count = product(Shape(sizes_.begin(), sizes_.begin() + loops.first_reduced));
  result_operand_ = result.operand;
  result_bytes_ = count * item_size(partial_dtype);
  combine_ = std::make_shared<Launch>(
      Body{.instructions = {{Opcode::load, partial_dtype}}, .stores = {{result.kind, 1, 0, -1, final_dtype}}},
      Nest{.shape = {chunks_, count},
           .reduced = 1,
           .operands = {{item_size(partial_dtype), {count, 1}}, {item_size(final_dtype), {0, 1}}}},
      batch);
  return body;
}

std::optional<int64_t> Launch::run(std::span<std::byte* const> operands) const {
  if (chunks_ > 1) return run_in_chunks(operands);
  int64_t fault = 0;
  if (function_ && function_(operands.data(), sizes_.data(), strides_.data(), &fault) != 0) return fault;
  return std::nullopt;
}

std::optional<int64_t> Launch::run_in_chunks(std::span<std::byte* const> operands) const {
  const memory::Block partials = combine_ ? memory::Block(chunks_ * result_bytes_) : memory::Block();
  SmallVector<std::optional<int64_t>, 16> faults(chunks_);
  parallel_for(chunks_, [&](int chunk) {
    const int64_t first = chunk * chunk_size_;
    std::array<int64_t, kMaxRank + 2> sizes;
    std::ranges::copy(sizes_, sizes.begin());
    sizes[split_axis_] = std::min(chunk_size_, sizes_[split_axis_] - first);
    // As integers, since a position operand's "address" is a mere number.
    std::array<uintptr_t, kMaxOperands> addresses;
    for (size_t i = 0; i < operands.size(); ++i) {
      addresses[i] =
          reinterpret_cast<uintptr_t>(operands[i]) + first * strides_[i * (sizes_.size() + 1) + split_axis_];
    }
    if (combine_)
      addresses[result_operand_] = reinterpret_cast<uintptr_t>(partials.data() + chunk * result_bytes_);
    int64_t fault = 0;
    if (function_(reinterpret_cast<std::byte* const*>(addresses.data()), sizes.data(), strides_.data(),
                  &fault) != 0) {
      faults[chunk] = fault;
    }
  });
  for (const std::optional<int64_t>& fault : faults) {
    if (fault) return fault;
  }
  return combine_ ? combine_->run(std::array{partials.data(), operands[result_operand_]}) : std::nullopt;
}

Launch packing_launch(DType dtype, const Shape& shape, const Strides& strides) {
  const int64_t bytes = item_size(dtype);
  return Launch({.instructions = {{Opcode::load, dtype}}, .stores = {{StoreKind::assign, 1, 0}}},
                {.shape = shape, .operands = {{bytes, strides}, {bytes, Layout::row_major(shape).strides}}});
}

}  // namespace glassine::kernel
