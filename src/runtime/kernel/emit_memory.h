// Vector loads and stores. Nothing outside the mask is touched, and no alignment is assumed.
#pragma once

#include "runtime/kernel/emitter.h"

namespace glassine::kernel {

// `address` is one pointer, to consecutive elements, or a vector of pointers. An empty mask enables all.
Reg emit_load(Reg address, DType dtype, int lanes, Reg mask);
void emit_store(Reg address, DType dtype, Reg value, Reg mask);

// Either may be a vector.
Reg emit_offset(Reg address, Reg bytes);

}  // namespace glassine::kernel
