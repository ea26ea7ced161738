// The generated kernels that turn a block of attention scores into weights and gradients.
#pragma once

#include "runtime/kernel/ir.h"

namespace glassine::kernel {

struct ScoreBlock {
  int64_t rows, columns;
  int64_t first_row;  // Among the queries.
  void* scores;
  int64_t row_stride;  // Of those, and of their gradients.
  void* mask;
  int64_t mask_row_stride;
  int64_t first_counter, counters_per_row;  // Of the generator.
  void *dropout, *seed, *offset;
};

// Every per-row array has one value per row of the block.
class ScoreKernels {
 public:
  struct Options {
    bool is_causal, has_mask, has_dropout;
  };

  ScoreKernels(DType dtype, Options options, int64_t mask_column_stride, bool is_backward);

  void find_maxima(const ScoreBlock& block, void* maxima) const {
    run(first_, block, nullptr, maxima, nullptr);
  }
  // The scores become exp(score - shift), after dropout; the sums are from before it.
  void exponentiate(const ScoreBlock& block, void* shifts, void* sums) const {
    run(second_, block, shifts, sums, nullptr);
  }
  // The scores become the weights, and `grads` turns from the weights' gradient into the scores'.
  void differentiate(const ScoreBlock& block, void* log_sums, void* deltas, void* grads) const {
    run(first_, block, log_sums, deltas, grads);
  }

 private:
  void run(Function function, const ScoreBlock& block, void* shifts, void* per_row, void* grads) const;

  int64_t element_bytes_, mask_column_stride_;
  Function first_ = nullptr, second_ = nullptr;
};

}  // namespace glassine::kernel
