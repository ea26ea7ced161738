// Gives the recorder the Python side of an op: its cell's path and its stack.
#pragma once

#include "bindings/bindings.h"

namespace glassine::python {

// Calls `construct`, which belongs to `cell`, within the cell's span. Fails as PyObject_Call does.
PyObject* call_in_cell_span(PyObject* cell, PyObject* construct, PyObject* args, PyObject* kwargs);

}  // namespace glassine::python
