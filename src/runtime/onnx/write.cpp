// From a Model to files. The weights go from their tensors to the disk, with no copy.
#include <protozero/pbf_writer.hpp>

#include "base/fail.h"
#include "runtime/checkpoint/formats.h"
#include "runtime/onnx/files.h"
#include "runtime/tensor/tensor_impl.h"

namespace glassine::onnx {
namespace {

using protozero::pbf_writer;

constexpr int64_t kIrVersion = 9;
// Of what our files mean beyond ONNX: the texts of fields.h. It is the model_version.
constexpr int64_t kFormatVersion = 1;
// Shape inference cannot see into external data, so small tensors stay in the model.
constexpr size_t kLeastExternalBytes = 1024;
// So that a runtime can map the weights.
constexpr size_t kAlignment = 4096;

std::string_view content_of(const Tensor& tensor) {
  return checkpoint::as_text(checkpoint::bytes_of(tensor));
}

// Begins a field whose `size` bytes will follow.
std::string field_start(uint32_t field, size_t size) {
  std::string bytes;
  protozero::add_varint_to_buffer(&bytes, bytes_key(field));
  protozero::add_varint_to_buffer(&bytes, size);
  return bytes;
}

std::string tensor_description(const Tensor& tensor) {
  std::string bytes;
  pbf_writer message(bytes);
  for (const int64_t size : tensor.shape()) message.add_int64(field::tensor::dims, size);
  message.add_int64(field::tensor::type, type_code(tensor.dtype()).value());
  return bytes;
}

struct AttributeWriter {
  pbf_writer& message;

  AttributeType operator()(std::monostate) const {
    fail_invariant("an attribute's value", __FILE_NAME__, __LINE__);
  }
  AttributeType operator()(int64_t value) const {
    message.add_int64(field::attribute::i, value);
    return AttributeType::i;
  }
  AttributeType operator()(float value) const {
    message.add_float(field::attribute::f, value);
    return AttributeType::f;
  }
  AttributeType operator()(const std::string& value) const {
    message.add_string(field::attribute::s, value);
    return AttributeType::s;
  }
  AttributeType operator()(const Tensor& value) const {
    const std::string_view content = content_of(value);
    message.add_message(
        field::attribute::t,
        (tensor_description(value) + field_start(field::tensor::raw, content.size())).append(content));
    return AttributeType::t;
  }
  AttributeType operator()(const Ints& values) const {
    for (const int64_t value : values) message.add_int64(field::attribute::ints, value);
    return AttributeType::ints;
  }
  AttributeType operator()(const Floats& values) const {
    for (const float value : values) message.add_float(field::attribute::floats, value);
    return AttributeType::floats;
  }
  AttributeType operator()(const Strings& values) const {
    for (const std::string& value : values) message.add_string(field::attribute::strings, value);
    return AttributeType::strings;
  }
};

void add_node(pbf_writer& graph, const Node& node) {
  pbf_writer message(graph, field::graph::node);
  for (const std::string& input : node.inputs) message.add_string(field::node::input, input);
  for (const std::string& output : node.outputs) message.add_string(field::node::output, output);
  message.add_string(field::node::name, node.name);
  message.add_string(field::node::op, node.op);
  for (const Attribute& attribute : node.attributes) {
    pbf_writer inner(message, field::node::attribute);
    inner.add_string(field::attribute::name, attribute.name);
    const AttributeType type = std::visit(AttributeWriter{inner}, attribute.value);
    inner.add_int64(field::attribute::type, static_cast<int64_t>(type));
  }
}

void add_port(pbf_writer& graph, uint32_t number, const Port& port) {
  // Apart, since protozero drops an empty message, and a scalar's shape is one.
  std::string shape;
  for (const Size& size : port.sizes) {
    pbf_writer dims(shape), dim(dims, field::shape::dim);
    if (!size.is_dynamic()) {
      dim.add_int64(field::dim::value, size.value);
      continue;
    }
    dim.add_string(field::dim::name, size.name);
    if (size.min > 1 || size.max < INT64_MAX || size.divisor > 1) {
      dim.add_string(field::dim::denotation, fmt::format("{} {} {} {} {}", kLimits, size.min, size.max,
                                                         size.divisor, size.remainder));
    }
  }
  pbf_writer message(graph, number);
  message.add_string(field::port::name, port.name);
  pbf_writer type(message, field::port::type), tensor(type, field::type::tensor);
  tensor.add_int64(field::tensor_type::element, type_code(port.dtype).value());
  tensor.add_message(field::tensor_type::shape, shape);
}

std::string graph_without_weights(const Model& model) {
  std::string bytes;
  pbf_writer graph(bytes);
  for (const Node& node : model.nodes) add_node(graph, node);
  graph.add_string(field::graph::name, "main");
  for (const Port& port : model.inputs) add_port(graph, field::graph::input, port);
  for (const Port& port : model.outputs) add_port(graph, field::graph::output, port);
  return bytes;
}

std::string fields_before_graph(const Model& model) {
  std::string bytes;
  {
    pbf_writer message(bytes);
    message.add_int64(field::model::ir_version, kIrVersion);
    message.add_string(field::model::producer, model.producer);
    message.add_int64(field::model::version, kFormatVersion);
    pbf_writer(message, field::model::opset).add_int64(field::opset::version, model.opset);
  }
  for (const auto& [key, value] : model.metadata) bytes += entry_field(field::model::metadata, key, value);
  return bytes;
}

// A run of a file: some bytes of ours, and then a tensor's.
struct Piece {
  std::string start;
  std::string_view content;
};

uint64_t size_of(const std::vector<Piece>& pieces) {
  uint64_t size = 0;
  for (const Piece& piece : pieces) size += piece.start.size() + piece.content.size();
  return size;
}

struct Files {
  std::vector<Piece> model, data;
};

// Without a `data_name`, every weight lies in the model.
Files laid_out(const Model& model, const std::string& data_name) {
  Files files{.model = {{}, {graph_without_weights(model)}}};
  uint64_t offset = 0;
  for (const auto& [name, tensor, is_trainable] : model.initializers) {
    std::string fields = tensor_description(tensor);
    std::string_view content = content_of(tensor);
    pbf_writer(fields).add_string(field::tensor::name, name);
    if (is_trainable)
      pbf_writer(fields).add_string(field::tensor::doc, std::string(*is_trainable ? kTrainable : kFrozen));
    if (data_name.empty() || content.size() < kLeastExternalBytes) {
      fields += field_start(field::tensor::raw, content.size());
    } else {
      files.data.push_back({std::string(-offset % kAlignment, '\0'), content});
      offset += files.data.back().start.size();
      fields += entry_field(field::tensor::external, "location", data_name) +
                entry_field(field::tensor::external, "offset", std::to_string(offset)) +
                entry_field(field::tensor::external, "length", std::to_string(content.size()));
      pbf_writer(fields).add_int64(field::tensor::location, 1);
      offset += std::exchange(content, {}).size();
    }
    files.model.push_back(
        {field_start(field::graph::initializer, fields.size() + content.size()) + fields, content});
  }
  // The graph comes last, so that a file that is cut anywhere is seen to be.
  files.model[0].start = fields_before_graph(model) + field_start(field::model::graph, size_of(files.model));
  return files;
}

std::unique_ptr<Writer> draft(const Path& path, const std::vector<Piece>& pieces) {
  std::unique_ptr<Writer> file = checkpoint::local_file_system()->create(path);
  for (const Piece& piece : pieces) {
    file->write(piece.start);
    file->write(piece.content);
  }
  return file;
}

}  // namespace

void write_model(const Path& path, const Model& model, bool has_external_data) {
  write_files(path, [&] {
    const Path data_path = path.native() + ".data";
    Files files = laid_out(model, "");
    if (has_external_data || size_of(files.model) > kMostBytes) files = laid_out(model, data_path.filename());
    if (size_of(files.model) > kMostBytes)
      fail(ErrorKind::value, "even without its weights it is larger than the 2 GiB that an ONNX file can be");
    // Both are written in full before either takes its name.
    const std::unique_ptr<Writer> main = draft(path, files.model);
    if (!files.data.empty()) draft(data_path, files.data)->commit();
    main->commit();
  });
}

}  // namespace glassine::onnx
