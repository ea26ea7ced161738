#pragma once

#include "runtime/ops/op.h"

namespace glassine::ops {

extern const Op kClone;
extern const Op kCast;    // Attribute: the dtype.
extern const Op kAssign;  // `other` in the shape and dtype of `input`.

}  // namespace glassine::ops
