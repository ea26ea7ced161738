#include <immintrin.h>

#include "runtime/kernel/product/micro_loops.h"

namespace glassine::kernel {
namespace {

struct Avx512 {
  static constexpr int kBytes = 64, kPanelVectors = 4, kRegisters = 32;

  static unsigned first(int count) { return (1U << count) - 1; }
  static __m512 load_first(const float* from, int count) { return _mm512_maskz_loadu_ps(first(count), from); }
  static __m512d load_first(const double* from, int count) {
    return _mm512_maskz_loadu_pd(first(count), from);
  }
  static void store_first(float* to, __m512 x, int count) { _mm512_mask_storeu_ps(to, first(count), x); }
  static void store_first(double* to, __m512d x, int count) { _mm512_mask_storeu_pd(to, first(count), x); }
};

}  // namespace

constexpr MicroKernelSet kAvx512MicroKernels = micro_kernels_for<Avx512>();

}  // namespace glassine::kernel
