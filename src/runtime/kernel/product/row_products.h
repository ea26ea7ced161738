// A matrix times a vector, which reads the matrix once and copies none of it.
#pragma once

#include <cstdint>

namespace glassine::kernel {

// result[i] is the dot product of `vector` and row i. A row's result does not depend on `row_count`. An
// element is a float, or the bits of a bfloat16.
template <class Element>
void row_products(const Element* rows, int64_t row_stride, int64_t row_count, const float* vector,
                  int64_t length, float* result);

}  // namespace glassine::kernel
