// Gradients, autocast and the call of a cell.
#include "bindings/attribution.h"
#include "bindings/callbacks.h"
#include "glassine/amp.h"
#include "glassine/autograd.h"
#include "runtime/autograd/engine.h"
#include "runtime/tensor/tensor_impl.h"

namespace glassine::python {
namespace {

// Returns the function's result, and the gradients by positions and by weights.
nb::tuple differentiate(const GradOptions& options, nb::handle function, const nb::tuple& args,
                        const nb::dict& kwargs) {
  Tensors inputs = tensors_in(args);
  for (const int64_t position : options.positions) {
    if (position < 0 || position >= std::ssize(inputs)) {
      fail({"grad", "grad_position", std::to_string(position),
            fmt::format("a position among the {} positional arguments", inputs.size())});
    }
  }
  // Tensors in other places count too in deciding whether the results keep a history.
  for (const nb::handle item : args) {
    if (!nb::isinstance<Tensor>(item)) std::ranges::move(collect_tensors(item), std::back_inserter(inputs));
  }
  if (!kwargs.empty()) std::ranges::move(collect_tensors(kwargs), std::back_inserter(inputs));

  nb::object output;
  ValueAndGrad result = value_and_grad(
      [&](const Tensors& watched) {
        nb::tuple arguments = args;
        if (!options.positions.empty()) {
          nb::list replaced(args);
          for (const int64_t position : options.positions) replaced[position] = nb::cast(watched[position]);
          arguments = nb::tuple(replaced);
        }
        output = nb::steal(call_python(function.ptr(), arguments.ptr(), kwargs.ptr()));
        if (!output.is_valid()) throw nb::python_error();
        const bool is_sequence = PyTuple_Check(output.ptr()) || PyList_Check(output.ptr());
        if (options.has_aux && !(is_sequence && nb::len(output) > 1 && nb::isinstance<Tensor>(output[0]))) {
          fail({"grad", "fn", "a function that returns " + describe(output),
                "a tensor and at least one more result, since has_aux is set", ErrorKind::type});
        }
        return collect_tensors(output);
      },
      inputs, options);
  const nb::object value = with_tensors(output, std::move(result.values));
  return nb::make_tuple(value, tuple_of(std::move(result.input_grads)),
                        tuple_of(std::move(result.weight_grads)));
}

void bind_gradients(nb::module_& module) {
  module.def("is_grad_enabled", is_grad_enabled, "Whether this thread's ops note what a gradient needs.")
      .def("set_grad_enabled", set_grad_enabled, "enabled"_a)
      .def("is_differentiating", autograd::is_differentiating)
      .def("count_writes",
           [](const Tensors& tensors) {
             uint64_t writes = 0;
             for (const Tensor& tensor : tensors) writes += tensor.impl().storage->version();
             return writes;
           })
      .def(
          "mark_as_parameter", [](const Tensor& tensor) { tensor.impl().is_parameter = true; }, "tensor"_a)
      .def(
          "share_into", [](Tensor& tensor, const Tensor& source) { tensor = source; }, "tensor"_a, "source"_a,
          "Makes one object a second name of another's tensor.")
      .def(
          "stop_gradient",
          [](nb::handle value) {
            return map_tensors(value, [](nb::handle tensor) {
              return nb::cast(stop_gradient(nb::cast<const Tensor&>(tensor)));
            });
          },
          "value"_a, nb::sig("def stop_gradient(value: Any) -> Any"),
          "A tensor, or the tensors in a tuple, list or dict, as constants on the same memory.");
  nb::class_<GradOptions>(module, "GradOptions")
      .def(nb::init<std::vector<int64_t>, Tensors, bool>(), "positions"_a, "weights"_a, "has_aux"_a)
      .def("differentiate", differentiate,
           nb::sig(
               "def differentiate(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], /) -> "
               "tuple[Any, tuple[Tensor, ...], tuple[Tensor, ...]]"));
}

// A model calls many cells a step, and a __call__ written in Python costs more than recording an op.
PyObject* call_construct(PyObject* self, PyObject* args, PyObject* kwargs) {
  static PyObject* const flag = PyUnicode_InternFromString("_has_extras");
  static PyObject* const plain = PyUnicode_InternFromString("construct");
  static PyObject* const with_extras = PyUnicode_InternFromString("_call_with_extras");
  const nb::object has_extras = nb::steal(PyObject_GetAttr(self, flag));
  if (!has_extras.is_valid()) return nullptr;
  const nb::object construct =
      nb::steal(PyObject_GetAttr(self, has_extras.is(Py_True) ? with_extras : plain));
  if (!construct.is_valid()) return nullptr;
  if (recorder::enabled(recorder::Feature::host))
    return call_in_cell_span(self, construct.ptr(), args, kwargs);
  return call_python(construct.ptr(), args, kwargs);
}

void bind_cell_base(nb::module_& module) {
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_construct)}, {0, nullptr}};
  static PyType_Spec spec{"glassine._core.CellBase", 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  module.attr("CellBase") = nb::steal(PyType_FromSpec(&spec));
}

void bind_autocast(nb::module_& module) {
  nb::class_<amp::Policy>(module, "Policy")
      .def(nb::init<>())
      .def_static("by_class", amp::Policy::by_class)
      .def_static("listed", amp::Policy::listed)
      .def_static("everything", amp::Policy::everything)
      // So that a cell with a precision can be copied and pickled.
      .def(
          "__getstate__",
          [](const amp::Policy& self) {
            return nb::make_tuple(static_cast<int>(self.mode()), self.dtype(), self.ops());
          },
          nb::sig("def __getstate__(self) -> tuple[Any, ...]"))
      .def(
          "__setstate__",
          [](amp::Policy* self, const nb::tuple& state) {
            using Mode = amp::Policy::Mode;
            const auto mode = static_cast<Mode>(nb::cast<int>(state[0]));
            const auto dtype = nb::cast<DType>(state[1]);
            new (self)
                amp::Policy(mode == Mode::listed
                                ? amp::Policy::listed(dtype, nb::cast<std::vector<std::string>>(state[2]))
                            : mode == Mode::by_class   ? amp::Policy::by_class(dtype)
                            : mode == Mode::everything ? amp::Policy::everything(dtype)
                                                       : amp::Policy());
          },
          nb::sig("def __setstate__(self, state: tuple[Any, ...], /) -> None"));
  module.def("set_policy", amp::set_policy);
}

}  // namespace

void bind_training(nb::module_& module) {
  bind_gradients(module);
  bind_cell_base(module);
  bind_autocast(module);
}

}  // namespace glassine::python
