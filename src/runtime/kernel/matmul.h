// Matrix products, each by the route that suits it.
#pragma once

#include "runtime/kernel/routine.h"

namespace glassine::kernel {

// [batch..., m, k] times [batch..., k, n], of one dtype: float64, or float32 or bfloat16, which give float32.
extern const RoutineKind kMatmul;

}  // namespace glassine::kernel
