// Functions that expand into straight vector code.
#pragma once

#include "runtime/kernel/emitter.h"
#include "runtime/kernel/ir.h"

namespace glassine::kernel {

// For float32 and float64. Each is within 3 units in the last place over its whole range, subnormal
// numbers included, and treats zeros, infinities and NaN as C does.
Reg emit_exp(Reg x);
Reg emit_log(Reg x);
Reg emit_tanh(Reg x);
Reg emit_erf(Reg x);
// Likewise; float64, and vectors with an argument beyond 2^24, go to the C library.
Reg emit_sin(Reg x);
Reg emit_cos(Reg x);

// One call per lane. `b` is empty for a function of one argument.
Reg emit_libm(Libm function, Reg a, Reg b);

// Wraps around like repeated multiplication. A negative exponent gives the quotient rounded towards zero.
Reg emit_integer_pow(Reg base, Reg exponent, bool is_signed);

// One half of a Philox4x32-10 block. Everything is uint64.
Reg emit_philox(Reg counter, Reg seed, Reg offset, int half);

}  // namespace glassine::kernel
