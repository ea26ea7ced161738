#include "runtime/kernel/codegen.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>

#include <memory>
#include <mutex>
#include <utility>

#include "base/fail.h"
#include "runtime/kernel/emit_loops.h"

namespace glassine::kernel {
namespace {

template <class T>
auto owned(T* object, void (*dispose)(T*)) {
  return std::unique_ptr<T, void (*)(T*)>(object, dispose);
}

void check(LLVMBool failed, char*& message, std::string_view what) {
  const auto text = owned(std::exchange(message, nullptr), LLVMDisposeMessage);
  if (failed) fail(ErrorKind::state, fmt::format("LLVM cannot {}: {}", what, text ? text.get() : ""));
}

}  // namespace

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
  });
}

std::string compile_object(const Body& body, const Loops& loops, const Target& target,
                           const std::string& symbol) {
  initialize_llvm();
  char* message = nullptr;
  const auto triple = owned(LLVMGetDefaultTargetTriple(), LLVMDisposeMessage);
  LLVMTargetRef backend = nullptr;
  check(LLVMGetTargetFromTriple(triple.get(), &backend, &message), message, "generate code for this host");
  const auto machine =
      owned(LLVMCreateTargetMachine(backend, triple.get(), target.cpu.c_str(), target.features.c_str(),
                                    LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall),
            LLVMDisposeTargetMachine);

  const auto context = owned(LLVMContextCreate(), LLVMContextDispose);
  const auto module = owned(LLVMModuleCreateWithNameInContext("kernel", context.get()), LLVMDisposeModule);
  LLVMSetTarget(module.get(), triple.get());
  LLVMSetModuleDataLayout(module.get(),
                          owned(LLVMCreateTargetDataLayout(machine.get()), LLVMDisposeTargetData).get());
  const auto builder = owned(LLVMCreateBuilderInContext(context.get()), LLVMDisposeBuilder);

  // The loops come out vectorised and hoisted, so no optimisation pass runs before instruction selection.
  emit_kernel(module.get(), builder.get(), body, loops, target, symbol);
  check(LLVMVerifyModule(module.get(), LLVMReturnStatusAction, &message), message, "accept a kernel");

  LLVMMemoryBufferRef buffer = nullptr;
  check(LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module.get(), LLVMObjectFile, &message, &buffer),
        message, "compile a kernel");
  const auto object = owned(buffer, LLVMDisposeMemoryBuffer);
  return {LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
}

}  // namespace glassine::kernel
