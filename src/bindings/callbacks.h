// Python functions that the runtime calls back, and the nested values that they take.
#pragma once

#include "bindings/bindings.h"

namespace glassine::python {

// A reference that any thread may copy and drop. Using it needs the interpreter's lock.
class Held {
 public:
  explicit Held(nb::handle object)
      : object_(object.inc_ref().ptr(), [](PyObject* held) {
          if (!nb::is_alive()) return;
          const nb::gil_scoped_acquire lock;
          Py_DECREF(held);
        }) {}
  nb::handle get() const { return object_.get(); }

 private:
  std::shared_ptr<PyObject> object_;
};

// As PyObject_Call. At exit Python ends a daemon thread by unwinding it, and our frames would then drop their
// references without the interpreter's lock; here such a thread sleeps instead.
PyObject* call_python(PyObject* function, PyObject* args, PyObject* kwargs);
nb::object call_or_throw(nb::handle function, nb::handle args, nb::handle kwargs);

// Calls visit(tensor) on each tensor in nested tuples, lists and dicts, and returns them rebuilt around
// the results.
nb::object map_tensors(nb::handle value, const std::function<nb::object(nb::handle)>& visit, int depth = 0);
Tensors collect_tensors(nb::handle value);
// `value` with these in place of its tensors.
nb::object with_tensors(nb::handle value, Tensors tensors);

// Anything but a tensor becomes an undefined one, and that becomes None.
Tensors tensors_in(const nb::tuple& items);
nb::tuple tuple_of(Tensors tensors);

}  // namespace glassine::python
