// A transposed matrix times a plain one, as in a weight's gradient, where rows lie a multiple of 1 KiB apart.
// With AVX2 oneDNN walks down such rows in place. They fall into a few sets of the caches, and it runs at
// half its speed. So this hands it copies whose rows are a cache line further apart.
#pragma once

#include "runtime/kernel/routine.h"

namespace glassine::kernel {

// Null for any other product.
std::unique_ptr<const Routine> bind_spaced_product(Arrays operands);

}  // namespace glassine::kernel
