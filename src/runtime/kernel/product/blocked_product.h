// Computes a contraction of float32 or float64 with the micro-kernels.
#pragma once

#include "runtime/kernel/product/blocking.h"
#include "runtime/kernel/product/lookahead.h"

namespace glassine::kernel {

// Any number of threads may run it at once.
template <class T>
class BlockedProduct {
 public:
  struct Operands {
    const T *a, *b;
    T* c;
    const T* addends = nullptr;
    const BlockListener* listener = nullptr;
  };

  BlockedProduct(const Contraction& contraction, int most_threads);

  void run(Operands operands) const;
  int threads() const { return plan_.threads(); }

 private:
  class Part;

  void add_partial_results(T* c, const T* partials, const BlockListener* listener) const;

  const MicroKernels<T>* kernels_;
  Blocking plan_;
  Contraction c_;
  std::vector<int32_t> packing_order_;  // A block's rows by their place in b, unless that is their own order.
  LineList a_lines_, b_lines_;          // Of a strip and of a block, where those are prefetched.
};

}  // namespace glassine::kernel
