// Copies whose source is dense along another axis than their result. A generated kernel would gather.
#pragma once

#include "runtime/kernel/ir.h"

namespace glassine::kernel {

// A kernel from operand 0, which is dense along the last axis but one, to operand 1, which is dense along the
// last. Null unless there is one for that rank and size of element.
Function transposed_copy(int64_t element_bytes, size_t rank);

}  // namespace glassine::kernel
