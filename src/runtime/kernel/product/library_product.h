// Matrix products through oneDNN.
#pragma once

#include "runtime/kernel/routine.h"

namespace glassine::kernel {

// The operands are those of kMatmul, in float32 or bfloat16, and none is empty.
std::unique_ptr<const Routine> bind_library_product(Arrays operands);

}  // namespace glassine::kernel
