#pragma once

#include "runtime/kernel/emitter.h"

namespace glassine::kernel {

// Floats round to nearest even, once. Integers wrap. A float becomes an integer by truncation, saturating,
// with NaN as 0. `has_f16c` allows the processor's own float16 conversions.
Reg emit_cast(Reg x, DType from, DType to, bool has_f16c);

}  // namespace glassine::kernel
