#include "runtime/kernel/epilogue.h"

#include <array>
#include <bit>
#include <map>

#include "runtime/kernel/kernel_cache.h"
#include "runtime/kernel/product/blocking.h"
#include "runtime/process/threads.h"

namespace glassine::kernel {
namespace {

// A part fits into a core's second-level cache beside what it is made from.
constexpr int64_t kPartBytes = 256 << 10;
// Each part lays the second input out anew, which must cost little beside its arithmetic.
constexpr int64_t kLeastRows = 256;
constexpr int64_t kLeastColumns = 64;
// Parts pay where memory is the limit: for short sums, and for results that outgrow the last cache.
constexpr int64_t kMostShallowDepth = 128, kLeastUncachedBytes = 16 << 20;
constexpr double kResultsPerThread = 1 << 14;

class OneAfterTheOther final : public Routine {
 public:
  OneAfterTheOther(std::unique_ptr<const Routine> routine, size_t operands, Launch kernel)
      : routine_(std::move(routine)), operands_(operands), kernel_(std::move(kernel)) {}

  void run(Addresses addresses) const override {
    routine_->run(addresses.first(operands_));
    kernel_.run(addresses.subspan(operands_));
  }
  int threads() const override { return std::max(routine_->threads(), kernel_.threads()); }
  int64_t flops() const override { return routine_->flops(); }

 private:
  std::unique_ptr<const Routine> routine_;
  size_t operands_;
  Launch kernel_;
};

// Makes one axis of the nest's leading ones, `first` on, that span `size`. False where no strides can.
bool merge_axes(Nest& nest, size_t first, int64_t size) {
  size_t end = first;
  int64_t covered = 1;
  while (covered < size && end < nest.shape.size()) covered *= nest.shape[end++];
  if (covered != size) return false;
  const auto replace = [&](Shape& axes, int64_t merged) {
    Shape result(axes.begin(), axes.begin() + first);
    result.push_back(merged);
    result.append(axes.begin() + end, axes.end());
    axes = result;
  };
  for (OperandStrides& operand : nest.operands) {
    int64_t stride = 0, inner = 1;
    for (size_t axis = end; axis-- > first; inner *= nest.shape[axis]) {
      if (inner == 1) stride = operand.strides[axis];
      if (nest.shape[axis] != 1 && operand.strides[axis] != stride * inner) return false;
    }
    replace(operand.strides, stride);
  }
  replace(nest.shape, size);
  return true;
}

// The kernel takes each block of a matrix as the routine finishes it.
class BlockByBlock final : public Routine {
 public:
  // The nest's axes are the rows and the columns.
  BlockByBlock(std::unique_ptr<const Routine> routine, Arrays operands, const Epilogue& epilogue,
               KernelBatch* batch)
      : routine_(std::move(routine)), operands_(operands.size()), result_operand_(epilogue.result_operand) {
    Loops loops{.rank = 2, .first_reduced = 2, .vector_axis = 1};
    for (const auto& [bytes, strides, indexed] : epilogue.nest.operands) {
      loops.strides.push_back(strides[1] == 1   ? Stride::unit
                              : strides[1] != 0 ? Stride::other
                              : strides[0] != 0 ? Stride::zero
                                                : Stride::fixed);
      strides_.insert(strides_.end(), {strides[0] * bytes, strides[1] * bytes, indexed * bytes});
    }
    function_ = batch ? batch->find(epilogue.body, loops) : get_function(epilogue.body, loops);
    const OperandStrides& result = epilogue.nest.operands[result_operand_];
    for (const Store& store : epilogue.body.stores) {
      const OperandStrides& own = epilogue.nest.operands[store.operand];
      if (own.element_bytes == result.element_bytes && own.strides == result.strides)
        stand_in_ = store.operand;
    }
  }

  void run(Addresses addresses) const override {
    SmallVector<std::byte*, kMaxOperands + 4> moved(addresses.begin(), addresses.end());
    const std::span kernel_addresses = std::span(moved).subspan(operands_);
    if (stand_in_ && std::ranges::count(kernel_addresses, kernel_addresses[*stand_in_]) == 1)
      moved[operands_ - 1] = kernel_addresses[result_operand_] = kernel_addresses[*stand_in_];
    const BlockListener listener = [this, &kernel_addresses](Range rows, Range columns) {
      // As integers, since a position operand's "address" is a mere number.
      std::array<uintptr_t, kMaxOperands> corners;
      for (size_t i = 0; i < kernel_addresses.size(); ++i) {
        corners[i] = std::bit_cast<uintptr_t>(kernel_addresses[i]) + rows.first * strides_[3 * i] +
                     columns.first * strides_[3 * i + 1];
      }
      const std::array sizes{rows.count, columns.count};
      int64_t fault = 0;
      function_(reinterpret_cast<std::byte* const*>(corners.data()), sizes.data(), strides_.data(), &fault);
    };
    routine_->run_reporting(std::span(moved).first(operands_), listener);
  }
  int threads() const override { return routine_->threads(); }
  int64_t flops() const override { return routine_->flops(); }

 private:
  std::unique_ptr<const Routine> routine_;
  size_t operands_, result_operand_;
  Function function_;
  std::vector<int64_t> strides_;
  // An output that holds the routine's result meanwhile, unless the kernel reads it too. Its memory is then
  // fetched behind the routine's arithmetic, and the result's is never touched.
  std::optional<size_t> stand_in_;
};

// Gives the nest the two axes of a matrix that is wide enough for vectors, if strides can.
bool fit_to_matrix(Nest& nest, const Shape& shape) {
  constexpr int64_t kLeastWidth = 8;
  const int64_t columns = shape.back(), rows = product(shape) / columns;
  if (columns < kLeastWidth || !merge_axes(nest, 0, rows) || !merge_axes(nest, 1, columns)) return false;
  nest.shape.resize(2);
  for (OperandStrides& operand : nest.operands) operand.strides.resize(2);
  return true;
}

// The size of a part. Where there are no columns to split, 0 stands for them.
struct Extent {
  int64_t rows, columns;
  friend auto operator<=>(const Extent&, const Extent&) = default;
};

class InParts final : public Routine {
 public:
  // The nest's first axis is the rows, and its second the columns if those are split.
  InParts(const RoutineKind& kind, Arrays operands, const Shape& attributes, const Epilogue& epilogue,
          Extent part, int threads, KernelBatch* batch)
      : operands_(operands.size()), result_operand_(operands_ + epilogue.result_operand), workers_(threads) {
    const Layout& result = operands.back().layout;
    const Extent whole{result.shape[0], part.columns ? result.shape[1] : 0};
    note_strides(operands, epilogue.nest, part.columns != 0);
    const SerialWork serial;
    for (int64_t thread = 0; thread < threads; ++thread) {
      Worker& worker = workers_[thread];
      const int64_t first = whole.rows * thread / threads, last = whole.rows * (thread + 1) / threads;
      worker.scratch = first * result.strides[0] * item_size(operands.back().dtype);
      for (int64_t row = first; row < last; row += part.rows) {
        for (int64_t column = 0; column == 0 || column < whole.columns;
             column += std::max<int64_t>(part.columns, 1)) {
          const Extent size{std::min(part.rows, last - row), std::min(part.columns, whole.columns - column)};
          std::unique_ptr<const Routine>& work = worker.by_size[size];
          if (!work)
            work = bind_part(kind, {operands.begin(), operands.end()}, attributes, epilogue, size, batch);
          worker.parts.push_back({row, column, work.get()});
          flops_ += work->flops();
        }
      }
    }
  }

  void run(Addresses addresses) const override {
    parallel_for_throwing(threads(), [&](int thread) {
      const Worker& worker = workers_[thread];
      SmallVector<std::byte*, kMaxOperands + 4> moved(addresses.size());
      for (const auto& [row, column, work] : worker.parts) {
        // As integers, since a position operand's "address" is a mere number.
        for (size_t i = 0; i < moved.size(); ++i) {
          moved[i] = std::bit_cast<std::byte*>(std::bit_cast<uintptr_t>(addresses[i]) + row * steps_[i].rows +
                                               column * steps_[i].columns);
        }
        moved[operands_ - 1] = moved[result_operand_] = addresses[operands_ - 1] + worker.scratch;
        work->run(moved);
      }
    });
  }
  int threads() const override { return static_cast<int>(workers_.size()); }
  int64_t flops() const override { return flops_; }

 private:
  struct Part {
    int64_t row, column;
    const Routine* work;
  };
  struct Worker {
    std::map<Extent, std::unique_ptr<const Routine>> by_size;
    std::vector<Part> parts;
    int64_t scratch = 0;  // Where its rows of the whole result would begin.
  };

  void note_strides(Arrays operands, const Nest& nest, bool has_columns) {
    steps_.resize(operands_);
    steps_[0].rows = operands[0].layout.strides[0] * item_size(operands[0].dtype);
    if (has_columns) steps_[1].columns = operands[1].layout.strides[1] * item_size(operands[1].dtype);
    for (const OperandStrides& operand : nest.operands) {
      steps_.push_back({operand.strides[0] * operand.element_bytes,
                        has_columns ? operand.strides[1] * operand.element_bytes : 0});
    }
  }

  static std::unique_ptr<const Routine> bind_part(const RoutineKind& kind, std::vector<Array> operands,
                                                  const Shape& attributes, const Epilogue& epilogue,
                                                  Extent size, KernelBatch* batch) {
    Nest nest = epilogue.nest;
    Layout& result = operands.back().layout;
    nest.shape[0] = operands[0].layout.shape[0] = result.shape[0] = size.rows;
    if (size.columns) {
      nest.shape[1] = operands[1].layout.shape[1] = result.shape[1] = size.columns;
      result.strides[0] = nest.operands[epilogue.result_operand].strides[0] = size.columns;
    }
    return std::make_unique<OneAfterTheOther>(kind.bind(operands, attributes), operands.size(),
                                              Launch(epilogue.body, nest, batch));
  }

  size_t operands_, result_operand_;
  std::vector<Worker> workers_;
  std::vector<Extent> steps_;  // In bytes, per address.
  int64_t flops_ = 0;
};

// Nothing where the result fits into the caches whole, or parts would be too small to pay.
std::optional<Extent> choose_part(Parts parts, Arrays operands, Nest& nest, int threads) {
  const auto& [dtype, result] = operands.back();
  const int64_t bytes = product(result.shape) * item_size(dtype), rows = result.shape[0];
  if (bytes <= threads * kPartBytes) return std::nullopt;
  const int64_t depth = product(operands[1].layout.shape) / result.shape.back();
  if ((depth > kMostShallowDepth && bytes < kLeastUncachedBytes) || !merge_axes(nest, 0, rows))
    return std::nullopt;
  const int64_t share = divide_up(rows, threads);
  const auto evenly = [&](int64_t most) { return divide_up(share, divide_up(share, most)); };
  if (parts == Parts::images) {
    const int64_t points = product(result.shape) / rows / result.shape.back();
    const int64_t images = std::max(divide_up(kLeastRows * 8, points), kPartBytes / (bytes / rows));
    return rows % threads == 0 && images < share ? std::optional(Extent{evenly(images), 0}) : std::nullopt;
  }
  if (result.shape.size() != 2 || share < kLeastRows || !merge_axes(nest, 1, result.shape[1]))
    return std::nullopt;
  const int64_t elements = kPartBytes / item_size(dtype);
  const int64_t part_rows = evenly(std::max(2 * kLeastRows, elements / result.shape[1]));
  const int64_t columns = std::max(kLeastColumns, elements / part_rows / kLeastColumns * kLeastColumns);
  return Extent{part_rows, std::min(columns, result.shape[1])};
}

}  // namespace

std::unique_ptr<const Routine> bind_with_epilogue(const RoutineKind& kind, Arrays operands,
                                                  const Shape& attributes, const Epilogue& epilogue,
                                                  KernelBatch* batch) {
  const Shape& shape = operands.back().layout.shape;
  std::unique_ptr<const Routine> whole =
      kind.parts == Parts::tiles ? kind.bind(operands, attributes) : nullptr;
  if (Epilogue flat = epilogue; whole && whole->reports_blocks() && fit_to_matrix(flat.nest, shape))
    return std::make_unique<BlockByBlock>(std::move(whole), operands, flat, batch);
  const int threads = threads_for(static_cast<double>(product(shape)), kResultsPerThread);
  Epilogue merged = epilogue;
  if (const std::optional<Extent> part = choose_part(kind.parts, operands, merged.nest, threads))
    return std::make_unique<InParts>(kind, operands, attributes, merged, *part, threads, batch);
  return std::make_unique<OneAfterTheOther>(whole ? std::move(whole) : kind.bind(operands, attributes),
                                            operands.size(), Launch(epilogue.body, epilogue.nest, batch));
}

}  // namespace glassine::kernel
