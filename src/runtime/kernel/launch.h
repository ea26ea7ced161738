// A kernel fitted to sizes and strides: its loop order, its code and its split between threads.
#pragma once

#include <optional>
#include <span>

#include "glassine/tensor.h"
#include "runtime/kernel/ir.h"

namespace glassine::kernel {

struct OperandStrides {
  int64_t element_bytes = 1;
  Strides strides;      // In elements, one per axis of the nest.
  int64_t indexed = 0;  // Of the axis that a gather or scatter indexes.
};

struct Nest {
  Shape shape;
  uint32_t reduced = 0;  // One bit per axis. A reduction's result is row-major, with stride 0 on these.
  std::vector<OperandStrides> operands;
};

class KernelBatch;

class Launch {
 public:
  // With a batch, it cannot run if the batch counted a miss; make it again once that is loaded.
  Launch(const Body& body, const Nest& nest, KernelBatch* batch = nullptr);

  // Returns the value that failed a check, if one did.
  std::optional<int64_t> run(std::span<std::byte* const> operands) const;
  int threads() const { return chunks_; }

 private:
  void split(const Body& body, const Loops& loops);
  // For `count` results of each reduction. Returns the body that the chunks run.
  Body plan_partial_results(Body body, const Loops& loops, int64_t count, KernelBatch* batch);
  std::optional<int64_t> run_in_chunks(std::span<std::byte* const> operands) const;

  Function function_ = nullptr;  // Null where there is nothing to do.
  Shape sizes_;
  std::vector<int64_t> strides_;

  int chunks_ = 1;
  int split_axis_ = 0;
  int64_t chunk_size_ = 0;

  // Where a reduced axis is split, each chunk leaves partial results and a second kernel combines them.
  struct Partial {
    int32_t operand;
    int64_t offset;  // Among a chunk's.
  };
  std::shared_ptr<const Launch> combine_;
  std::vector<Partial> partials_;
  int64_t partial_bytes_ = 0;  // Of a chunk.
  bool sums_in_memory_ = false;
};

// Copies operand 0 to operand 1, which is row-major.
Launch packing_launch(DType dtype, const Shape& shape, const Strides& strides);

}  // namespace glassine::kernel
