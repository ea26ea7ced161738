// The optimizers' updates. Their results are the new values of the parameter and then of its state.
#pragma once

#include "runtime/ops/op.h"

namespace glassine::ops {

// The attribute says whether momentum is Nesterov's. Without momentum the last four inputs are left out.
extern const Op kSgd;
// The attribute says whether to maximise. The last input is there for AMSGrad alone.
extern const Op kAdamW;

}  // namespace glassine::ops
