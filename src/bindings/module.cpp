#include <cxxabi.h>
#include <unistd.h>

#include "bindings/bindings.h"
#include "bindings/errors.h"
#include "runtime/process/long_call.h"

namespace glassine::python {

void bind_communication(nb::module_& module);
void bind_jit(nb::module_& module);
void bind_memory(nb::module_& module);
void bind_onnx(nb::module_& module);
void bind_streams(nb::module_& module);
void bind_tile(nb::module_& module);

namespace {

void* release_interpreter() {
  return Py_IsInitialized() && PyGILState_Check() ? PyEval_SaveThread() : nullptr;
}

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
  TensorClass tensor(module, "Tensor", nb::is_weak_referenceable(), nb::sig("class Tensor(TensorMethods)"),
                     "An array of numbers of one dtype.");
  bind_tensor(tensor);
  bind_exchange(module, tensor);
  bind_indexing(tensor);
  bind_elementwise(module, tensor);
  bind_reductions(module, tensor);
  bind_shapes(module, tensor);
  bind_creation(module);
  bind_training(module);
  bind_functions(module);
  bind_hooks(module);
  bind_optimizers(module);
  bind_checkpoints(module);
  bind_runtime(module);
  bind_memory(module);
  bind_streams(module);
  bind_communication(module);
  bind_recording(module);
  bind_attribution(module);
  bind_op_records(module);
  bind_jit(module);
  bind_onnx(module);
  bind_tile(module);
}
