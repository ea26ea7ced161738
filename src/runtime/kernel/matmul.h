// Matrix products, each by the route that suits it.
#pragma once

#include "runtime/kernel/routine.h"

namespace glassine::kernel {

// [batch..., m, k] times [batch..., k, n], of one dtype: float64, or float32 or bfloat16, which give float32.
extern const RoutineKind kMatmul;
// [1, k] of float32 times the transpose of [n, k] of bfloat16, which it reads once and never stores widened.
extern const RoutineKind kRowTimesBfloat16;

}  // namespace glassine::kernel
