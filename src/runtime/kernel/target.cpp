#include "runtime/kernel/target.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/fail.h"
#include "glassine/runtime.h"

namespace glassine {
namespace kernel {
namespace {

constexpr std::array<std::string_view, 3> kNames{"baseline", "avx2", "avx512"};

// From LLVM's list: "+avx,+avx2,-avx512f" and so on.
Isa best_isa(const std::string& features) {
  const auto has = [listed = features + ","](std::string_view feature) {
    return listed.find(fmt::format("+{},", feature)) != std::string::npos;
  };
  if (!has("avx2") || !has("fma") || !has("f16c")) return Isa::baseline;
  return has("avx512bw") && has("avx512dq") && has("avx512vl") ? Isa::avx512 : Isa::avx2;
}

std::string take(char* message) {
  std::string text = message;
  LLVMDisposeMessage(message);
  return text;
}

Target choose_target() {
  const std::string features = take(LLVMGetHostCPUFeatures());
  const Isa best = best_isa(features);
  if (const char* asked = std::getenv("GLASSINE_ISA"); asked && *asked) {
    const auto level = std::find(kNames.begin(), kNames.end(), asked) - kNames.begin();
    if (level > static_cast<int>(best)) {
      fail(ErrorKind::value,
           fmt::format("GLASSINE_ISA is '{}'; of baseline, avx2 and avx512 this processor runs up to {}",
                       asked, kNames[static_cast<size_t>(best)]));
    }
    if (level < static_cast<int>(best)) return generic_target(static_cast<Isa>(level));
  }
  return {.isa = best, .cpu = take(LLVMGetHostCPUName()), .features = features};
}

}  // namespace

Target generic_target(Isa isa) {
  constexpr std::array cpus{"x86-64", "x86-64-v3", "x86-64-v4"};
  return {.isa = isa, .cpu = cpus[static_cast<size_t>(isa)], .is_lowered = true};
}

const Target& host_target() {
  static const auto* target = new Target(choose_target());  // Outlives the threads that use it at exit.
  return *target;
}

}  // namespace kernel

std::string_view runtime::instruction_set() {
  return kernel::kNames[static_cast<size_t>(kernel::host_target().isa)];
}

}  // namespace glassine
