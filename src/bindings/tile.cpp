// The tile language.
#include "bindings/bindings.h"

namespace glassine::python {

void bind_tile(nb::module_&) {}

}  // namespace glassine::python
