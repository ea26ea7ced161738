#pragma once

#include <llvm-c/Core.h>

#include <string>

#include "runtime/kernel/ir.h"
#include "runtime/kernel/target.h"

namespace glassine::kernel {

// Adds the kernel's function to `module`: its loops, with explicit vectors and a masked tail.
void emit_kernel(LLVMModuleRef module, LLVMBuilderRef builder, const Body& body, const Loops& loops,
                 const Target& target, const std::string& symbol);

}  // namespace glassine::kernel
