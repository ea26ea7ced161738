#include "bindings/callbacks.h"

#include <cxxabi.h>
#include <unistd.h>

namespace glassine::python {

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

PyObject* call_python(PyObject* function, PyObject* args, PyObject* kwargs) {
  try {
    return PyObject_Call(function, args, kwargs);
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

nb::object call_or_throw(nb::handle function, nb::handle args, nb::handle kwargs) {
  nb::object result = nb::steal(call_python(function.ptr(), args.ptr(), kwargs.ptr()));
  if (!result.is_valid()) throw nb::python_error();
  return result;
}

nb::object map_tensors(nb::handle value, const std::function<nb::object(nb::handle)>& visit, int depth) {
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

nb::object with_tensors(nb::handle value, Tensors tensors) {
  size_t next = 0;
  return map_tensors(value, [&](nb::handle) { return nb::cast(std::move(tensors.at(next++))); });
}

}  // namespace glassine::python
