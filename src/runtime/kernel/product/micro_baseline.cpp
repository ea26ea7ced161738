#include "runtime/kernel/product/micro_loops.h"

namespace glassine::kernel {
namespace {

struct Baseline {
  static constexpr int kBytes = 16, kPanelVectors = 2, kRegisters = 14;  // Products need two of the 16.

  template <class T>
  static auto load_first(const T* from, int count) {
    using Vector [[gnu::vector_size(kBytes)]] = T;
    Vector x{};
    for (int i = 0; i < count; ++i) x[i] = from[i];
    return x;
  }
  template <class T, class Vector>
  static void store_first(T* to, Vector x, int count) {
    for (int i = 0; i < count; ++i) to[i] = x[i];
  }
};

}  // namespace

constexpr MicroKernelSet kBaselineMicroKernels = micro_kernels_for<Baseline>();

}  // namespace glassine::kernel
