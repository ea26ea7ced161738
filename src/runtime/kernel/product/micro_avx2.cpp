#include <immintrin.h>

#include "runtime/kernel/product/micro_loops.h"

namespace glassine::kernel {
namespace {

struct Avx2 {
  static constexpr int kBytes = 32, kPanelVectors = 2, kRegisters = 16;

  static __m256i first(int words) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(words), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
  static __m256 load_first(const float* from, int count) { return _mm256_maskload_ps(from, first(count)); }
  static __m256d load_first(const double* from, int count) {
    return _mm256_maskload_pd(from, first(2 * count));
  }
  static void store_first(float* to, __m256 x, int count) { _mm256_maskstore_ps(to, first(count), x); }
  static void store_first(double* to, __m256d x, int count) { _mm256_maskstore_pd(to, first(2 * count), x); }
};

}  // namespace

constexpr MicroKernelSet kAvx2MicroKernels = micro_kernels_for<Avx2>();

}  // namespace glassine::kernel
