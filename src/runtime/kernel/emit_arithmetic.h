#pragma once

#include "runtime/kernel/emitter.h"
#include "runtime/kernel/ir.h"

namespace glassine::kernel {

// An instruction from Opcode::neg on, whose first operand has `dtype`. No two operations are contracted
// into one, so a fused kernel rounds exactly as its ops do alone.
Reg emit_arithmetic(Opcode opcode, DType dtype, Reg a, Reg b = {}, Reg c = {}, int64_t immediate = 0);

}  // namespace glassine::kernel
