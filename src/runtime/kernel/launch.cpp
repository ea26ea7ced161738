#include "runtime/kernel/launch.h"

#include <array>
#include <cstdlib>
#include <cstring>

#include "base/fail.h"
#include "runtime/kernel/kernel_cache.h"
#include "runtime/kernel/transposed_copy.h"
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

// Threads that write within so many bytes of each other prefetch each other's lines.
constexpr int64_t kPartialSpacing = 512;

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

// Going down whole columns would take a few bytes of each row, and a part of every other thread's rows. So a
// large sum walks its rows in order, and adds each to a row of sums that stays in the cache.
bool arrange_sums_by_rows(std::vector<Axis>& axes, const Body& body, Loops& loops) {
  constexpr int64_t kLeastElements = 1 << 14, kLeastRows = 16, kMostColumns = 1 << 13;
  const auto is_other = [](const Store& store) { return store.kind > StoreKind::sum; };
  if (loops.rank != 2 || loops.first_reduced != 1 || loops.vector_axis != 0 ||
      std::ranges::any_of(body.stores, is_other))
    return false;
  const int64_t columns = axes[0].size, rows = axes[1].size;
  if (columns <= kVectorChunk || columns > kMostColumns || rows < kLeastRows ||
      columns * rows < kLeastElements)
    return false;
  std::swap(axes[0], axes[1]);
  loops.first_reduced = 2;
  loops.vector_axis = 1;
  return loops.sums_in_memory = true;
}

// Nothing is read from the inputs of an empty sum: each result is zero.
Body zero_fill(const Body& body) {
  Body zeros;
  for (const Store& store : body.stores) {
    if (!is_reduction(store.kind)) continue;
    zeros.stores.push_back(
        {StoreKind::assign, store.operand, static_cast<int32_t>(zeros.instructions.size())});
    zeros.instructions.push_back({Opcode::constant, body.instructions[store.value].dtype});
  }
  return zeros;
}

// For a copy whose source is dense along another axis than the last: moves that one next to it.
Function arrange_transposed_copy(std::vector<Axis>& axes, const Body& body, const Nest& nest) {
  constexpr int64_t kLeastElements = 32;  // Of a matrix, for each shuffle to move several.
  const auto is_copy = [](const Instruction& i) { return i.opcode == Opcode::copy; };
  if (nest.operands.size() != 2 || body.instructions[0].opcode != Opcode::load ||
      body.instructions[0].immediate != 0 ||
      !std::all_of(body.instructions.begin() + 1, body.instructions.end(), is_copy) ||
      body.stores[0].kind != StoreKind::assign)
    return nullptr;
  const int64_t bytes = nest.operands[0].element_bytes;
  const auto last = axes.end() - 1;
  const auto dense =
      std::find_if(axes.begin(), last, [&](const Axis& axis) { return axis.strides[0] == bytes; });
  if (dense == last || last->strides[1] != bytes || std::abs(last->strides[0]) <= bytes ||
      dense->size * last->size < kLeastElements)
    return nullptr;
  const Function copy = transposed_copy(bytes, axes.size());
  if (copy) std::rotate(dense, dense + 1, last);
  return copy;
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
    const Body zeros = zero_fill(body);
    for (int32_t i = 0; i < std::ssize(results.operands); ++i) {
      if (std::ranges::count(zeros.stores, i, &Store::operand) == 0)
        results.operands[i].strides = Strides(nest.shape.size(), 0);
    }
    *this = Launch(zeros, results, batch);
    return;
  }
  std::vector<Axis> axes = axes_of(nest);
  Loops loops = arrange(axes, body, nest);
  int64_t results = 1;
  for (const Axis& axis : axes) results *= axis.is_reduced ? 1 : axis.size;
  sums_in_memory_ = arrange_sums_by_rows(axes, body, loops);
  function_ = arrange_transposed_copy(axes, body, nest);
  for (const Axis& axis : axes) sizes_.push_back(axis.size);
  for (size_t i = 0; i < nest.operands.size(); ++i) {
    for (const Axis& axis : axes) strides_.push_back(axis.strides[i]);
    strides_.push_back(nest.operands[i].indexed * nest.operands[i].element_bytes);
  }
  split(body, loops);
  if (function_) return;
  const bool has_partials = sums_in_memory_ || (chunks_ > 1 && split_axis_ >= loops.first_reduced);
  const Body& code = has_partials ? plan_partial_results(body, loops, results, batch) : body;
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

Body Launch::plan_partial_results(Body body, const Loops& loops, int64_t count, KernelBatch* batch) {
  Body combining;
  Nest nest{.shape = {chunks_, count}, .reduced = 1};
  for (Store& result : body.stores) {
    if (!is_reduction(result.kind)) continue;
    const DType final_dtype = body.stored_dtype(result);
    // They stay in the accumulator's dtype, so that the split costs no precision.
    const DType partial_dtype = *(result.converted_to = body.accumulator_dtype(result));
    for (int axis = 0; axis < loops.rank; ++axis)
      strides_[result.operand * (loops.rank + 1) + axis] *= item_size(partial_dtype) / item_size(final_dtype);
    const auto number = static_cast<int32_t>(partials_.size());
    partials_.push_back({result.operand, partial_bytes_});
    partial_bytes_ += (count * item_size(partial_dtype) / kPartialSpacing + 1) * kPartialSpacing;
    combining.instructions.push_back(
        {.opcode = Opcode::load, .dtype = partial_dtype, .immediate = 2 * number});
    combining.stores.push_back({result.kind, 2 * number + 1, number, -1, final_dtype});
    nest.operands.insert(nest.operands.end(),
                         {{item_size(partial_dtype), {0, 1}}, {item_size(final_dtype), {0, 1}}});
  }
  for (size_t i = 0; i < nest.operands.size(); i += 2)
    nest.operands[i].strides[0] = partial_bytes_ / nest.operands[i].element_bytes;
  combine_ = std::make_shared<Launch>(combining, nest, batch);
  return body;
}

std::optional<int64_t> Launch::run(std::span<std::byte* const> operands) const {
  if (chunks_ > 1 || combine_) return run_in_chunks(operands);
  int64_t fault = 0;
  if (function_ && function_(operands.data(), sizes_.data(), strides_.data(), &fault) != 0) return fault;
  return std::nullopt;
}

std::optional<int64_t> Launch::run_in_chunks(std::span<std::byte* const> operands) const {
  const memory::Block partials = combine_ ? memory::Block(chunks_ * partial_bytes_) : memory::Block();
  SmallVector<std::optional<int64_t>, 16> faults(chunks_);
  parallel_for(chunks_, [&](int chunk) {
    const int64_t first = chunk * chunk_size_;
    std::array<int64_t, 2 * kMaxRank> sizes;  // The limit on axes can be raised, and lowering adds some.
    std::ranges::copy(sizes_, sizes.begin());
    if (chunks_ > 1) sizes[split_axis_] = std::min(chunk_size_, sizes_[split_axis_] - first);
    // As integers, since a position operand's "address" is a mere number.
    std::array<uintptr_t, kMaxOperands> addresses;
    for (size_t i = 0; i < operands.size(); ++i) {
      addresses[i] =
          reinterpret_cast<uintptr_t>(operands[i]) + first * strides_[i * (sizes_.size() + 1) + split_axis_];
    }
    // The chunk's place in its result, which is the start unless columns are split, is its place in the
    // partial.
    for (const auto& [operand, offset] : partials_) {
      const std::byte* const own = partials.data() + chunk * partial_bytes_ + offset;
      addresses[operand] += reinterpret_cast<uintptr_t>(own) - reinterpret_cast<uintptr_t>(operands[operand]);
    }
    if (sums_in_memory_) std::memset(partials.data() + chunk * partial_bytes_, 0, partial_bytes_);
    int64_t fault = 0;
    if (function_(reinterpret_cast<std::byte* const*>(addresses.data()), sizes.data(), strides_.data(),
                  &fault) != 0) {
      faults[chunk] = fault;
    }
  });
  for (const std::optional<int64_t>& fault : faults) {
    if (fault) return fault;
  }
  if (!combine_) return std::nullopt;
  SmallVector<std::byte*, 8> pairs;
  for (const Partial& partial : partials_) {
    pairs.push_back(partials.data() + partial.offset);
    pairs.push_back(operands[partial.operand]);
  }
  return combine_->run(pairs);
}

Launch packing_launch(DType dtype, const Shape& shape, const Strides& strides) {
  const int64_t bytes = item_size(dtype);
  return Launch({.instructions = {{Opcode::load, dtype}}, .stores = {{StoreKind::assign, 1, 0}}},
                {.shape = shape, .operands = {{bytes, strides}, {bytes, Layout::row_major(shape).strides}}});
}

}  // namespace glassine::kernel
