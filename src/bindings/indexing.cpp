// tensor[key], spelled as views and at most one gather.
#include "bindings/bindings.h"
#include "runtime/tensor/tensor_impl.h"

namespace glassine::python {
namespace {

constexpr std::string_view kIndex = "index";

Tensor slice_by(const Tensor& tensor, int64_t axis, nb::handle item) {
  // Missing and huge bounds come back as the extremes of their type, which slice() clamps.
  Py_ssize_t start = 0, stop = 0, step = 0;
  if (PySlice_Unpack(item.ptr(), &start, &stop, &step) != 0) {
    PyErr_Clear();
    fail({kIndex, "key", describe(item), "a slice of integers, with a step other than 0"});
  }
  return slice(tensor, axis, start, stop, step);
}

int64_t integer_of(nb::handle item) {
  const Py_ssize_t value = PyNumber_AsSsize_t(item.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred()) throw nb::python_error();
  return value;
}

bool is_array(nb::handle item) {
  if (nb::isinstance<Tensor>(item) || nb::isinstance<nb::list>(item)) return true;
  return !PyLong_Check(item.ptr()) && nb::hasattr(item, "__array_interface__") &&
         nb::hasattr(item, "__len__");
}

struct Selection {
  Tensor view;
  Tensor indices;  // Still to be gathered, if defined.
  int64_t axis = 0;
  // NumPy puts the gathered axes first where something stands between the array and an integer.
  bool gathers_to_front = false;
};

Selection select_by(const Tensor& tensor, nb::handle key) {
  const nb::tuple items = PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  int64_t indexed = 0, ellipses = 0;
  for (const nb::handle item : items) (item.is(Py_Ellipsis) ? ellipses : indexed) += !item.is_none();
  if (indexed > tensor.ndim() || ellipses > 1) {
    fail(
        {kIndex, "key", describe(key),
         fmt::format("at most one ... and {} indices for shape {}", tensor.ndim(), to_string(tensor.shape())),
         ErrorKind::index});
  }

  Selection result{.view = tensor};
  int64_t axis = 0, runs_of_indices = 0;
  bool follows_index = false;
  for (const nb::handle item : items) {
    const bool is_index = !item.is_none() && !item.is(Py_Ellipsis) && !PySlice_Check(item.ptr());
    runs_of_indices += is_index && !follows_index;
    follows_index = is_index;
    if (item.is_none()) {
      result.view = unsqueeze(result.view, axis++);
    } else if (item.is(Py_Ellipsis)) {
      axis += tensor.ndim() - indexed;
    } else if (PySlice_Check(item.ptr())) {
      result.view = slice_by(result.view, axis++, item);
    } else if (is_array(item) && !result.indices.defined()) {
      result.indices = nb::isinstance<Tensor>(item)
                           ? nb::cast<Tensor>(item)
                           : to_tensor(item, nb::len(item) == 0 ? std::optional(DType::int64) : std::nullopt);
      result.axis = axis++;
    } else if (PyIndex_Check(item.ptr()) && !PyBool_Check(item.ptr()) && !is_array(item)) {
      result.view = select(result.view, axis, integer_of(item));
    } else {
      fail({kIndex, "key", describe(item), "integers, slices, None, ... and at most one array of integers",
            ErrorKind::type});
    }
  }
  result.gathers_to_front = runs_of_indices > 1;
  // A view of its own, even if the key selects everything.
  if (!result.indices.defined() && &result.view.impl() == &tensor.impl())
    result.view = reshape(tensor, tensor.shape());
  return result;
}

Tensor read(const Selection& selection) {
  if (!selection.indices.defined()) return selection.view;
  if (!selection.gathers_to_front) return gather(selection.view, selection.indices, selection.axis);
  Axes order{selection.axis};
  for (int64_t axis = 0; axis < selection.view.ndim(); ++axis) {
    if (axis != selection.axis) order.push_back(axis);
  }
  return gather(permute(selection.view, order), selection.indices, 0);
}

}  // namespace

void bind_indexing(TensorClass& tensor) {
  tensor
      .def(
          "__getitem__", [](const Tensor& self, nb::handle key) { return read(select_by(self, key)); },
          "key"_a.none())
      .def(
          "__setitem__",
          [](const Tensor& self, nb::handle key, nb::handle value) {
            const Selection selection = select_by(self, key);
            if (selection.indices.defined())
              fail({kIndex, "key", describe(key), "integers, slices, None and ... to assign through",
                    ErrorKind::type});
            const std::optional<Operand> operand = to_operand(value);
            assign(selection.view, operand ? *operand : to_tensor(value, self.dtype()));
          },
          "key"_a.none(), "value"_a)
      .def("__iter__", [](nb::pointer_and_handle<Tensor> self) {
        const nb::dict builtins = nb::builtins();
        return nb::typed<nb::iterator, Tensor>(
            nb::iter(builtins["map"](self.h.attr("__getitem__"), builtins["range"](nb::len(self.h)))));
      });
}

}  // namespace glassine::python
