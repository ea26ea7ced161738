// A Python function whose later calls are replayed.
#pragma once

#include "bindings/bindings.h"

namespace glassine::python {

void bind_traced(nb::module_& module);

}  // namespace glassine::python
