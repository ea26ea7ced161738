// The Tensor class: making one, asking about it, reading it, and its gradient.
#include "bindings/bindings.h"
#include "glassine/autograd.h"
#include "runtime/tensor/tensor_impl.h"

namespace glassine::python {
namespace {

nb::object item(const Tensor& tensor) {
  if (is_complex(tensor.dtype()))
    return nb::steal(PyComplex_FromDoubles(real(tensor).item<double>(), imag(tensor).item<double>()));
  if (tensor.dtype() == DType::qint4x2) return nb::int_(tensor.item<int8_t>());
  if (tensor.dtype() == DType::bool_) return nb::bool_(tensor.item<bool>());
  if (tensor.dtype() == DType::uint64) return nb::int_(tensor.item<uint64_t>());
  if (tensor.dtype() == DType::float32) return nb::float_(tensor.item<float>());
  return is_floating(tensor.dtype()) ? nb::object(nb::float_(tensor.item<double>()))
                                     : nb::int_(tensor.item<int64_t>());
}

Tensor initialized(nb::handle data, std::optional<DType> dtype, nb::handle shape, nb::handle init) {
  if (!data.is_none() || shape.is_none() || init.is_none()) {
    throw nb::value_error("Tensor: pass either 'input_data', or both 'shape' and 'init'");
  }
  const nb::object initializer = nb::module_::import_("glassine.common.initializer").attr("initializer");
  return nb::cast<Tensor>(initializer(init, shape, dtype.value_or(DType::float32)));
}

nb::str represent(const Tensor& tensor) {
  const nb::object values =
      nb::module_::import_("numpy").attr("array2string")(to_readable_numpy(tensor), "separator"_a = ", ");
  return nb::str("Tensor(shape={}, dtype={}, value={}{})")
      .format(to_string(tensor.shape()), tensor.dtype(), tensor.ndim() > 1 ? "\n" : " ", values);
}

int64_t length(const Tensor& tensor) {
  if (tensor.ndim() == 0)
    fail({"len", "self", "a tensor with no axes", "one with at least one axis", ErrorKind::type});
  return tensor.dim(0);
}

void bind_properties(TensorClass& tensor) {
  tensor.def_prop_ro("shape", &Tensor::shape)
      .def_prop_ro("dtype", &Tensor::dtype, "The type of the elements.")
      .def_prop_ro("ndim", &Tensor::ndim)
      .def_prop_ro("size", &Tensor::numel, "The number of elements.")
      .def_prop_ro("itemsize", [](const Tensor& self) { return item_size(self.dtype()); })
      .def_prop_ro("nbytes", [](const Tensor& self) { return self.numel() * item_size(self.dtype()); })
      .def("dim", &Tensor::ndim, "The number of axes.")
      .def("numel", &Tensor::numel, "The number of elements.")
      .def("stride", &Tensor::strides, "The elements between neighbours along each axis.")
      .def(
          "stride",
          [](const Tensor& self, int64_t dim) {
            return self.strides()[checked_axis("stride", "dim", dim, self.ndim())];
          },
          "dim"_a, "The same for one axis.")
      .def("is_contiguous", &Tensor::is_contiguous,
           "Whether the elements lie in row-major order without gaps.")
      .def("__len__", length);
}

void bind_values(TensorClass& tensor) {
  tensor.def("item", item, nb::sig("def item(self) -> Any"), "The only element, as a Python number.")
      .def(
          "tolist", [](const Tensor& self) { return to_readable_numpy(self).attr("tolist")(); },
          nb::sig("def tolist(self) -> Any"), "The elements as nested lists.")
      .def("__bool__",
           [](const Tensor& self) {
             if (self.numel() != 1)
               fail({"bool", "self", glassine::describe(self), "one element; reduce it first"});
             return self.item<bool>();
           })
      .def("__float__", [](const Tensor& self) { return nb::float_(item(self)); })
      .def(
          "__complex__", [](const Tensor& self) { return nb::builtins()["complex"](item(self)); },
          nb::sig("def __complex__(self) -> builtins.complex"))
      .def("__int__", [](const Tensor& self) { return nb::int_(item(self)); })
      .def("__index__",
           [](const Tensor& self) {
             if (!is_integer(self.dtype()) || self.numel() != 1)
               fail({"index", "self", describe(nb::cast(self)), "one integer", ErrorKind::type});
             return nb::int_(item(self));
           })
      .def("__repr__", represent)
      .def("__str__", [](const Tensor& self) { return nb::str(to_readable_numpy(self)); })
      .def("__format__",
           [](const Tensor& self, const nb::str& format) {
             return nb::str(nb::len(format) == 0 ? to_readable_numpy(self)
                                                 : item(self).attr("__format__")(format));
           })
      .def(
          "__reduce__",
          [](const Tensor& self) {
            return nb::make_tuple(nb::type<Tensor>(), nb::make_tuple(to_readable_numpy(self), self.dtype()));
          },
          nb::sig("def __reduce__(self) -> tuple[Any, ...]"))
      // == compares elements, so a tensor is a key by identity.
      .def("__hash__", [](nb::handle self) { return reinterpret_cast<intptr_t>(self.ptr()) / 16; });
}

void bind_gradient(TensorClass& tensor) {
  tensor
      .def_prop_rw("requires_grad", &Tensor::requires_grad, &Tensor::set_requires_grad,
                   "Whether gradients can flow to this tensor.")
      .def(
          "requires_grad_",
          [](nb::pointer_and_handle<Tensor> self, bool required) {
            self.p->set_requires_grad(required);
            return nb::borrow(self.h);
          },
          "requires_grad"_a = true, nb::sig("def requires_grad_(self, requires_grad: bool = True) -> Tensor"),
          "Sets requires_grad, and returns the tensor.")
      .def_prop_rw(
          "grad",
          [](const Tensor& self) {
            return self.grad().defined() ? std::optional(self.grad()) : std::nullopt;
          },
          [](Tensor& self, const std::optional<Tensor>& grad) { self.set_grad(grad.value_or(Tensor())); },
          nb::for_setter("grad"_a.none()), nb::for_getter("What backward() has added up for this leaf."))
      .def(
          "backward",
          [](const Tensor& self, const std::optional<Tensor>& gradient, std::optional<bool> retain_graph,
             bool create_graph) {
            self.backward(gradient.value_or(Tensor()), retain_graph.value_or(create_graph), create_graph);
          },
          "gradient"_a = nb::none(), "retain_graph"_a = nb::none(), "create_graph"_a = false,
          "Adds this tensor's gradient to the `grad` of every leaf behind it.")
      .def("detach", stop_gradient, "The same memory, as a constant.");
}

constinit vectorcallfunc make_tensor = nullptr;

// A shape with free sizes gives a placeholder, which is no Tensor, so `__init__` comes too late.
PyObject* make_tensor_or_placeholder(PyObject* type, PyObject* const* args, size_t count,
                                     PyObject* keywords) {
  for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); ++i) {
    if (PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, i), "shape") != 0) continue;
    const nb::object module = nb::steal(PyImport_ImportModule("glassine._dynamic"));
    if (!module.is_valid()) return nullptr;
    PyObject* placeholder =
        PyObject_Vectorcall(module.attr("placeholder_if_free").ptr(), args, count, keywords);
    if (placeholder != Py_None) return placeholder;
    Py_DECREF(placeholder);
  }
  return make_tensor(type, args, count, keywords);
}

}  // namespace

void bind_tensor(TensorClass& tensor) {
  tensor.def(
      "__init__",
      [](Tensor* self, nb::handle data, std::optional<DTypeLike> dtype, nb::handle shape, nb::handle init) {
        const std::optional<DType> wanted = unwrap("Tensor", dtype);
        new (self) Tensor(shape.is_none() && init.is_none() ? to_tensor(data, wanted)
                                                            : initialized(data, wanted, shape, init));
      },
      "input_data"_a.none() = nb::none(), "dtype"_a = nb::none(), "shape"_a.none() = nb::none(),
      "init"_a.none() = nb::none(),
      "Copies a tensor, array, number or nested sequence. Python's floats become float32.\n\n"
      "Or, with `shape` and `init` in place of the data, starts as that initializer says. A `shape` alone,\n"
      "of None or with a size that is None or a Symbol, gives a placeholder for dynamic shapes.");
  make_tensor =
      std::exchange(reinterpret_cast<PyTypeObject*>(tensor.ptr())->tp_vectorcall, make_tensor_or_placeholder);
  bind_properties(tensor);
  bind_values(tensor);
  bind_gradient(tensor);
}

}  // namespace glassine::python
