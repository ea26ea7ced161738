#include "runtime/kernel/product/micro_kernels.h"

#include <array>

#include "runtime/kernel/target.h"

namespace glassine::kernel {
namespace {

const MicroKernelSet& host_micro_kernels() {
  constexpr std::array kSets{&kBaselineMicroKernels, &kAvx2MicroKernels, &kAvx512MicroKernels};
  return *kSets[static_cast<size_t>(host_target().isa)];
}

}  // namespace

template <>
const MicroKernels<float>& micro_kernels() {
  return host_micro_kernels().float32;
}

template <>
const MicroKernels<double>& micro_kernels() {
  return host_micro_kernels().float64;
}

}  // namespace glassine::kernel
