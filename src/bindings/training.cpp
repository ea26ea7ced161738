// Gradients, compilation and optimizers.
#include "bindings/bindings.h"
#include "glassine/autograd.h"
#include "glassine/jit.h"
#include "glassine/optim.h"
#include "runtime/tensor/tensor_impl.h"

namespace glassine::python {
namespace {

// Anything but a tensor becomes an undefined one.
Tensors tensors_in(const nb::tuple& items) {
  Tensors tensors(items.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (nb::isinstance<Tensor>(items[i])) tensors[i] = nb::cast<const Tensor&>(items[i]);
  }
  return tensors;
}

nb::tuple tuple_of(Tensors tensors) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(std::ssize(tensors)));
  for (size_t i = 0; i < tensors.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i,
                     (tensors[i].defined() ? nb::cast(std::move(tensors[i])) : nb::none()).release().ptr());
  }
  return tuple;
}

// Calls visit(tensor) on each tensor in nested tuples, lists and dicts, and returns them rebuilt around
// the results.
template <class Visit>
nb::object map_tensors(nb::handle value, const Visit& visit, int depth = 0) {
  constexpr int kDeepest = 64;
  if (nb::isinstance<Tensor>(value)) return visit(value);
  if (depth > kDeepest)
    fail({"grad", "fn", "arguments or results nested without end",
          fmt::format("at most {} levels", kDeepest)});
  if (PyDict_CheckExact(value.ptr())) {
    nb::dict mapped;
    for (const auto [key, item] : nb::borrow<nb::dict>(value))
      mapped[key] = map_tensors(item, visit, depth + 1);
    return mapped;
  }
  const bool is_named =
      PyTuple_Check(value.ptr()) && !PyTuple_CheckExact(value.ptr()) && nb::hasattr(value, "_make");
  if (!PyTuple_CheckExact(value.ptr()) && !PyList_CheckExact(value.ptr()) && !is_named)
    return nb::borrow(value);
  nb::list mapped;
  for (const nb::handle item : value) mapped.append(map_tensors(item, visit, depth + 1));
  if (is_named) return value.attr("_make")(mapped);
  return PyList_Check(value.ptr()) ? nb::object(mapped) : nb::tuple(mapped);
}

Tensors collect_tensors(nb::handle value) {
  Tensors tensors;
  map_tensors(value, [&](nb::handle tensor) {
    tensors.push_back(nb::cast<const Tensor&>(tensor));
    return nb::none();
  });
  return tensors;
}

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
        output = nb::steal(PyObject_Call(function.ptr(), arguments.ptr(), kwargs.ptr()));
        if (!output.is_valid()) throw nb::python_error();
        const bool is_sequence = PyTuple_Check(output.ptr()) || PyList_Check(output.ptr());
        if (options.has_aux && !(is_sequence && nb::len(output) > 1 && nb::isinstance<Tensor>(output[0]))) {
          fail({"grad", "fn", "a function that returns " + describe(output),
                "a tensor and at least one more result, since has_aux is set", ErrorKind::type});
        }
        return collect_tensors(output);
      },
      inputs, options);
  size_t next = 0;
  const nb::object value =
      map_tensors(output, [&](nb::handle) { return nb::cast(std::move(result.values.at(next++))); });
  return nb::make_tuple(value, tuple_of(std::move(result.input_grads)),
                        tuple_of(std::move(result.weight_grads)));
}

void bind_gradients(nb::module_& module) {
  module.def("is_grad_enabled", is_grad_enabled, "Whether this thread's ops note what a gradient needs.")
      .def("set_grad_enabled", set_grad_enabled, "enabled"_a)
      .def(
          "mark_as_parameter", [](const Tensor& tensor) { tensor.impl().is_parameter = true; }, "tensor"_a)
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
  nb::class_<glassine::detail::JitName>(module, "JitName")
      .def(nb::init<std::string>(), "name"_a)
      .def(
          "run",
          [](const glassine::detail::JitName& self, nb::handle function, const nb::tuple& args,
             const nb::dict& kwargs) {
            nb::object result;
            self.run([&] {
              result = nb::steal(PyObject_Call(function.ptr(), args.ptr(), kwargs.ptr()));
              if (!result.is_valid()) throw nb::python_error();
            });
            return result;
          },
          nb::sig("def run(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], /) -> Any"));
}

// A model calls many cells a step, and a __call__ written in Python costs more than recording an op.
PyObject* call_construct(PyObject* self, PyObject* args, PyObject* kwargs) {
  static PyObject* const name = PyUnicode_InternFromString("construct");
  const nb::object construct = nb::steal(PyObject_GetAttr(self, name));
  return construct.is_valid() ? PyObject_Call(construct.ptr(), args, kwargs) : nullptr;
}

void bind_cell_base(nb::module_& module) {
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_construct)}, {0, nullptr}};
  static PyType_Spec spec{"glassine._core.CellBase", 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  module.attr("CellBase") = nb::steal(PyType_FromSpec(&spec));
}

void bind_optimizers(nb::module_& module) {
  using namespace optim;
  nb::class_<Optimizer>(module, "Optimizer")
      .def(
          "update",
          [](Optimizer& self, nb::handle gradients) {
            const bool is_sequence = PyTuple_Check(gradients.ptr()) || PyList_Check(gradients.ptr());
            const nb::tuple items = is_sequence ? nb::tuple(gradients) : nb::make_tuple(gradients);
            for (const nb::handle item : items) {
              if (!is_sequence || !(item.is_none() || nb::isinstance<Tensor>(item))) {
                fail({"optimizer", "gradients", describe(item), "a tuple with a tensor or None per parameter",
                      ErrorKind::type});
              }
            }
            self(tensors_in(items));
          },
          "gradients"_a.none())
      .def("step", &Optimizer::step)
      .def("zero_grad", &Optimizer::zero_grad)
      .def_prop_rw("learning_rate", &Optimizer::learning_rate, &Optimizer::set_learning_rate);
  nb::class_<SGD, Optimizer>(module, "SGD")
      .def(
          "__init__",
          [](SGD* self, Tensors params, double rate, double momentum, double dampening, double decay,
             bool nesterov, double loss_scale, std::vector<size_t> undecayed) {
            new (self) SGD(std::move(params),
                           {rate, momentum, dampening, decay, nesterov, loss_scale, std::move(undecayed)});
          },
          "params"_a, "learning_rate"_a, "momentum"_a, "dampening"_a, "weight_decay"_a, "nesterov"_a,
          "loss_scale"_a, "undecayed"_a);
  nb::class_<AdamW, Optimizer>(module, "AdamW")
      .def(
          "__init__",
          [](AdamW* self, Tensors params, double lr, double beta1, double beta2, double eps, double decay,
             bool amsgrad, bool maximize) {
            new (self) AdamW(std::move(params), {lr, beta1, beta2, eps, decay, amsgrad, maximize});
          },
          "params"_a, "lr"_a, "beta1"_a, "beta2"_a, "eps"_a, "weight_decay"_a, "amsgrad"_a, "maximize"_a);
}

}  // namespace

void bind_training(nb::module_& module) {
  bind_gradients(module);
  bind_cell_base(module);
  bind_optimizers(module);
}

}  // namespace glassine::python
