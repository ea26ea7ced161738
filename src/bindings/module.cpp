#include <cxxabi.h>
#include <unistd.h>

#include "bindings/bindings.h"
#include "runtime/process/long_call.h"

namespace glassine::python {
namespace {

PyObject* exception_type(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::value:
      return PyExc_ValueError;
    case ErrorKind::type:
      return PyExc_TypeError;
    case ErrorKind::index:
      return PyExc_IndexError;
    case ErrorKind::memory:
      return PyExc_MemoryError;
    case ErrorKind::io:
      return PyExc_OSError;
    case ErrorKind::state:
      break;
  }
  return PyExc_RuntimeError;
}

void translate(const std::exception_ptr& exception, void*) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    // A message can hold a path, which need not be UTF-8.
    const nb::object message = nb::steal(PyUnicode_DecodeFSDefault(error.what()));
    PyErr_SetObject(exception_type(error.kind()), message.ptr());
  }
}

void* release_interpreter() { return PyGILState_Check() ? PyEval_SaveThread() : nullptr; }

void take_interpreter(void* state) {
  try {
    PyEval_RestoreThread(static_cast<PyThreadState*>(state));
  } catch (const abi::__forced_unwind&) {
    // At exit Python ends daemon threads here, and unwinding through a destructor would abort the process.
    for (;;) pause();
  }
}

}  // namespace
}  // namespace glassine::python

NB_MODULE(_core, module) {
  using namespace glassine::python;
  nb::set_leak_warnings(false);  // Daemon threads and module globals rightly hold tensors at exit.
  nb::register_exception_translator(translate);
  glassine::long_call_hooks = {release_interpreter, take_interpreter};

  module.attr("__version__") = GLASSINE_VERSION;
  bind_dtype(module);
  TensorClass tensor(module, "Tensor", nb::is_weak_referenceable(), "An array of numbers of one dtype.");
  bind_tensor(tensor);
  bind_exchange(module, tensor);
  bind_indexing(tensor);
  bind_elementwise(module, tensor);
  bind_reductions(module, tensor);
  bind_shapes(module, tensor);
  bind_creation(module);
  bind_training(module);
  bind_runtime(module);
  bind_op_records(module);
}
