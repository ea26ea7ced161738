// Graphs as ONNX files.
#include "bindings/bindings.h"

namespace glassine::python {

void bind_onnx(nb::module_&) {}

}  // namespace glassine::python
