// Graphs as ONNX files.
#include "glassine/onnx.h"

#include <nanobind/stl/filesystem.h>

#include "bindings/callbacks.h"

namespace glassine::python {
namespace {

using Path = std::filesystem::path;

// An int, or (name, example, min, max, divisor, remainder).
onnx::Size to_size(nb::handle given) {
  if (!nb::isinstance<nb::tuple>(given)) return nb::cast<int64_t>(given);
  onnx::Size size(nb::cast<std::string>(given[0]));
  size_t next = 1;
  for (int64_t* number : {&size.example, &size.min, &size.max, &size.divisor, &size.remainder})
    *number = nb::cast<int64_t>(given[next++]);
  return size;
}

nb::list described(const std::vector<onnx::Port>& ports) {
  nb::list all;
  for (const onnx::Port& port : ports) {
    nb::list sizes;
    for (const onnx::Size& size : port.sizes)
      sizes.append(!size.is_dynamic()  ? nb::cast(size.value)
                   : size.name.empty() ? nb::none()
                                       : nb::cast(size.name));
    all.append(
        nb::make_tuple(port.name, port.dtype, port.has_rank ? nb::object(nb::tuple(sizes)) : nb::none()));
  }
  return all;
}

// The exporter skips the sizes at which a function throws an Error. Python's exception travels inside one.
Tensors call(nb::handle function, const Tensors& arguments) {
  try {
    const nb::gil_scoped_acquire lock;
    return nb::cast<Tensors>(function(arguments));
  } catch (nb::python_error& error) {
    const nb::gil_scoped_acquire lock;
    if (!error.matches(PyExc_Exception)) throw;
    std::throw_with_nested(Error(ErrorKind::value, nb::str(error.value()).c_str()));
  }
}

void export_graph(const Path& path, nb::handle function, const nb::list& inputs, const nb::list& weights,
                  std::vector<std::string> output_names, bool has_external_data) {
  std::vector<onnx::Port> ports;
  for (const nb::handle input : inputs) {
    onnx::Port& port = ports.emplace_back(nb::cast<std::string>(input[0]), nb::cast<DType>(input[1]));
    for (const nb::handle size : nb::object(input[2])) port.sizes.push_back(to_size(size));
  }
  onnx::SaveOptions options{.output_names = std::move(output_names), .has_external_data = has_external_data};
  for (const nb::handle weight : weights)
    options.weights.push_back({nb::cast<std::string>(weight[0]), nb::cast<Tensor>(weight[1])});
  try {
    onnx::save(path, [&](const Tensors& arguments) { return call(function, arguments); }, ports, options);
  } catch (const Error& error) {
    std::rethrow_if_nested(error);
    throw;
  }
}

// Other programs' metadata need not be UTF-8, and must survive an edit.
nb::dict texts_of(const onnx::Metadata& metadata) {
  const auto decoded = [](const std::string& text) {
    return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
  };
  nb::dict texts;
  for (const auto& [key, value] : metadata) texts[decoded(key)] = decoded(value);
  return texts;
}

void save_document(onnx::Document& document, const Path& path, const nb::dict& metadata) {
  const auto encoded = [](nb::handle text) {
    const nb::bytes bytes(text.attr("encode")("utf-8", "surrogateescape"));
    return std::string(bytes.c_str(), bytes.size());
  };
  document.metadata.clear();
  for (const auto [key, value] : metadata) document.metadata[encoded(key)] = encoded(value);
  document.save(path);
}

}  // namespace

void bind_onnx(nb::module_& module) {
  module.def("export_graph", export_graph,
             nb::sig("def export_graph(path: str, function: Any, inputs: list[Any], weights: list[tuple[str, "
                     "Tensor]], output_names: list[str], has_external_data: bool, /) -> None"));
  using onnx::Document;
  using onnx::Graph;
  nb::class_<Graph>(module, "OnnxGraph")
      .def(nb::init<const Path&>(), nb::sig("def __init__(self, path: str, /) -> None"))
      .def(
          "inputs", [](const Graph& graph) { return described(graph.inputs()); },
          nb::sig("def inputs(self) -> list[tuple[str, DType, Any]]"))
      .def(
          "outputs", [](const Graph& graph) { return described(graph.outputs()); },
          nb::sig("def outputs(self) -> list[tuple[str, DType, Any]]"))
      .def(
          "metadata", [](const Graph& graph) { return texts_of(graph.metadata()); },
          nb::sig("def metadata(self) -> dict[str, str]"))
      .def(
          "weights",
          [](const Graph& graph) {
            nb::dict weights;
            for (const auto& [name, tensor] : graph.weights()) weights[nb::cast(name)] = tensor;
            return weights;
          },
          nb::sig("def weights(self) -> dict[str, Tensor]"))
      .def("run", &Graph::operator());
  nb::class_<Document>(module, "OnnxDocument")
      .def(nb::init<const Path&>(), nb::sig("def __init__(self, path: str, /) -> None"))
      .def(
          "metadata", [](const Document& document) { return texts_of(document.metadata); },
          nb::sig("def metadata(self) -> dict[str, str]"))
      .def("save", save_document, nb::sig("def save(self, path: str, metadata: dict[str, str], /) -> None"));
}

}  // namespace glassine::python
