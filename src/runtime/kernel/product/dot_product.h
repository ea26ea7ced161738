// A product of two float32 matrices that are both dense along the sum, as a layer's input and weight are.
// Its vectors run along the sum too, so it copies nothing, and wastes no lanes on a few rows or columns.
#pragma once

#include "runtime/kernel/product/contraction.h"
#include "runtime/kernel/routine.h"

namespace glassine::kernel {

// Null unless it suits the contraction, and would be quicker than a blocked product.
std::unique_ptr<const Routine> bind_dot_product(const Contraction& contraction);

}  // namespace glassine::kernel
