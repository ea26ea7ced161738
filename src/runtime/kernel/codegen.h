// Turns a kernel into machine code.
#pragma once

#include <string>

#include "runtime/kernel/ir.h"
#include "runtime/kernel/target.h"

namespace glassine::kernel {

// Returns an object file that defines `symbol` as a kernel::Function.
std::string compile_object(const Body& body, const Loops& loops, const Target& target,
                           const std::string& symbol);

// Makes the host's code generator available. Repeated calls do nothing.
void initialize_llvm();

}  // namespace glassine::kernel
