#include "runtime/kernel/target.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

#include <array>

#include "glassine/runtime.h"

namespace glassine {
namespace kernel {
namespace {

std::string take(char* message) {
  std::string text = message;
  LLVMDisposeMessage(message);
  return text;
}

Target choose_target() {
  const Isa isa = chosen_isa();
  if (isa < best_isa()) return generic_target(isa);
  return {.isa = isa, .cpu = take(LLVMGetHostCPUName()), .features = take(LLVMGetHostCPUFeatures())};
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

std::string_view runtime::instruction_set() { return isa_name(kernel::host_target().isa); }

}  // namespace glassine
