// From a file's bytes to a Model. Nothing in the file is trusted, and nothing is allocated that it does not
// hold.
#include <charconv>
#include <cstring>

#include "base/fail.h"
#include "base/text.h"
#include "runtime/onnx/files.h"
#include "runtime/tensor/tensor_impl.h"

namespace glassine::onnx {
namespace {

using protozero::pbf_reader;

std::string_view view_of(pbf_reader& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

// Names reach Python and error messages.
std::string text_of(pbf_reader& message) { return valid_utf8(view_of(message)); }

// A repeated number may come packed or one at a time.
void append_ints(pbf_reader& message, Ints& values) {
  if (message.wire_type() == protozero::pbf_wire_type::varint) return values.push_back(message.get_int64());
  for (const int64_t value : message.get_packed_int64()) values.push_back(value);
}

std::optional<int64_t> parse_count(std::string_view text) {
  int64_t value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc() || end != text.data() + text.size() || value < 0) return std::nullopt;
  return value;
}

struct TensorFields {
  std::string name, doc;
  Ints dims;
  int64_t type = 0;
  std::string_view raw;
  std::string floats;  // The bytes of float_data or double_data.
  Ints integers;
  Metadata external;
  bool is_external = false;
};

template <class T>
void append_bytes(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

TensorFields tensor_fields(pbf_reader message) {
  namespace f = field::tensor;
  TensorFields fields;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case number_key(f::dims):
      case bytes_key(f::dims):
        append_ints(message, fields.dims);
        break;
      case number_key(f::type):
        fields.type = message.get_int64();
        break;
      case bytes_key(f::name):
        fields.name = text_of(message);
        break;
      case bytes_key(f::doc):
        fields.doc = message.get_string();
        break;
      case bytes_key(f::raw):
        fields.raw = view_of(message);
        break;
      case bytes_key(f::floats):
      case bytes_key(f::doubles):
        fields.floats += view_of(message);
        break;
      case float_key(f::floats):
        append_bytes(fields.floats, message.get_fixed32());
        break;
      case double_key(f::doubles):
        append_bytes(fields.floats, message.get_fixed64());
        break;
      case number_key(f::int32s):
      case bytes_key(f::int32s):
      case number_key(f::int64s):
      case bytes_key(f::int64s):
      case number_key(f::uint64s):
      case bytes_key(f::uint64s):
        append_ints(message, fields.integers);
        break;
      case bytes_key(f::external):
        read_entry(message.get_message(), fields.external);
        break;
      case number_key(f::location):
        fields.is_external = message.get_int64() == 1;
        break;
      default:
        message.skip();
    }
  }
  return fields;
}

Initializer read_tensor(const pbf_reader& message, const Path& path) {
  TensorFields fields = tensor_fields(message);
  const DType dtype = dtype_of_code(fields.type);
  const Shape shape(fields.dims.begin(), fields.dims.end());
  const std::string label = fmt::format("the tensor '{}'", shorten(fields.name, 200));
  try {
    check_shape(label, "dims", shape);
  } catch (const Error& error) {
    fail(ErrorKind::value, error.what());
  }
  const auto bytes = static_cast<uint64_t>(product(shape) * item_size(dtype));
  const auto require_bytes = [&](uint64_t held) {
    if (held == bytes) return;
    fail(ErrorKind::value,
         fmt::format("{} has {} bytes, where {} of shape {} takes {}; export or copy it again", label, held,
                     name(dtype), glassine::to_string(shape), bytes));
  };
  Tensor tensor;
  if (fields.is_external) {
    const auto file = checkpoint::local_file_system()->open(data_file(path, fields.external["location"]));
    const auto count = [&](const std::string& key, uint64_t otherwise) -> uint64_t {
      if (!fields.external.contains(key)) return otherwise;
      const std::optional<int64_t> value = parse_count(fields.external[key]);
      if (!value) fail(ErrorKind::value, fmt::format("the {} of {} is no count of bytes", key, label));
      return *value;
    };
    const uint64_t offset = std::min(count("offset", 0), file->size());
    require_bytes(std::min(count("length", bytes), file->size() - offset));
    tensor = allocate_tensor(shape, dtype);
    file->read(offset, {reinterpret_cast<char*>(tensor.impl().data()), bytes});
  } else {
    // Narrow integers and the bits of 16-bit floats are stored as wide integers.
    std::string narrowed;
    for (const int64_t& value : fields.integers)
      narrowed.append(reinterpret_cast<const char*>(&value), item_size(dtype));
    const std::string_view data = !fields.raw.empty() ? fields.raw
                                  : narrowed.empty()  ? fields.floats
                                                      : narrowed;
    require_bytes(data.size());
    tensor = Tensor::from_bytes(std::as_bytes(std::span(data)), dtype, shape);
  }
  if (dtype == DType::bool_) {
    for (std::byte& byte : std::span(tensor.impl().data(), bytes)) byte = std::byte{byte != std::byte{0}};
  }
  Initializer initializer{std::move(fields.name), tensor};
  if (fields.doc == kTrainable || fields.doc == kFrozen) initializer.is_trainable = fields.doc == kTrainable;
  return initializer;
}

Attribute read_attribute(pbf_reader message, const Path& path) {
  namespace f = field::attribute;
  Attribute attribute;
  // Writers may leave out a zero or an empty list, and old ones the type.
  int64_t declared = 0, integer = 0;
  AttributeType found{};  // NOLINT(bugprone-invalid-enum-default-initialization): none so far.
  float real = 0;
  std::string text;
  Tensor tensor;
  Ints ints;
  Floats floats;
  Strings strings;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes_key(f::name):
        attribute.name = text_of(message);
        break;
      case number_key(f::type):
        declared = message.get_int64();
        break;
      case float_key(f::f):
        real = message.get_float();
        found = AttributeType::f;
        break;
      case number_key(f::i):
        integer = message.get_int64();
        found = AttributeType::i;
        break;
      case bytes_key(f::s):
        text = text_of(message);
        found = AttributeType::s;
        break;
      case bytes_key(f::t):
        tensor = read_tensor(message.get_message(), path).tensor;
        found = AttributeType::t;
        break;
      case float_key(f::floats):
        floats.push_back(message.get_float());
        found = AttributeType::floats;
        break;
      case bytes_key(f::floats):
        for (const float value : message.get_packed_float()) floats.push_back(value);
        found = AttributeType::floats;
        break;
      case number_key(f::ints):
      case bytes_key(f::ints):
        append_ints(message, ints);
        found = AttributeType::ints;
        break;
      case bytes_key(f::strings):
        strings.push_back(text_of(message));
        found = AttributeType::strings;
        break;
      default:
        message.skip();
    }
  }
  const auto is = [&](AttributeType type) {
    return declared == 0 ? found == type : declared == static_cast<int64_t>(type);
  };
  if (is(AttributeType::f)) attribute.value = real;
  if (is(AttributeType::i)) attribute.value = integer;
  if (is(AttributeType::s)) attribute.value = text;
  if (is(AttributeType::t) && tensor.defined()) attribute.value = tensor;
  if (is(AttributeType::floats)) attribute.value = floats;
  if (is(AttributeType::ints)) attribute.value = ints;
  if (is(AttributeType::strings)) attribute.value = strings;
  return attribute;
}

bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

Node read_node(pbf_reader message, const Path& path) {
  namespace f = field::node;
  Node node;
  std::string domain;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes_key(f::input):
        node.inputs.push_back(text_of(message));
        break;
      case bytes_key(f::output):
        node.outputs.push_back(text_of(message));
        break;
      case bytes_key(f::name):
        node.name = text_of(message);
        break;
      case bytes_key(f::op):
        node.op = text_of(message);
        break;
      case bytes_key(f::domain):
        domain = text_of(message);
        break;
      case bytes_key(f::attribute):
        node.attributes.push_back(read_attribute(message.get_message(), path));
        break;
      default:
        message.skip();
    }
  }
  if (!is_standard(domain)) node.op = domain + "." + node.op;
  return node;
}

// These two take a copy, and find the first such field.
std::optional<pbf_reader> message_in(pbf_reader message, uint32_t field) {
  if (!message.next(field, protozero::pbf_wire_type::length_delimited)) return std::nullopt;
  return message.get_message();
}
std::optional<int64_t> number_in(pbf_reader message, uint32_t field) {
  if (!message.next(field, protozero::pbf_wire_type::varint)) return std::nullopt;
  return message.get_int64();
}
std::string text_in(pbf_reader message, uint32_t field) {
  return message.next(field, protozero::pbf_wire_type::length_delimited) ? text_of(message) : "";
}

Size read_size(const pbf_reader& message) {
  Size size(text_in(message, field::dim::name));
  size.value = std::max<int64_t>(number_in(message, field::dim::value).value_or(-1), -1);
  const std::string denotation = text_in(message, field::dim::denotation);
  const std::vector<std::string_view> words = split(denotation, ' ');
  if (words.size() != 5 || words[0] != kLimits) return size;
  size.min = parse_count(words[1]).value_or(0);
  size.max = parse_count(words[2]).value_or(INT64_MAX);
  size.divisor = std::max<int64_t>(parse_count(words[3]).value_or(1), 1);
  size.remainder = parse_count(words[4]).value_or(0);
  return size;
}

// An output may come with no type at all.
Port read_port(const pbf_reader& message, bool is_input) {
  Port port{.name = text_in(message, field::port::name), .has_rank = false};
  const std::optional<pbf_reader> type = message_in(message, field::port::type);
  const std::optional<pbf_reader> tensor = type ? message_in(*type, field::type::tensor) : std::nullopt;
  if (!tensor && !is_input) return port;
  if (!tensor) {
    fail(ErrorKind::type, fmt::format("its input '{}' is no tensor, and Glassine reads no sequences or maps",
                                      shorten(port.name, 200)));
  }
  port.dtype = dtype_of_code(number_in(*tensor, field::tensor_type::element).value_or(is_input ? 0 : 1));
  std::optional<pbf_reader> shape = message_in(*tensor, field::tensor_type::shape);
  port.has_rank = shape.has_value();
  while (shape && shape->next(field::shape::dim, protozero::pbf_wire_type::length_delimited))
    port.sizes.push_back(read_size(shape->get_message()));
  return port;
}

void read_graph(pbf_reader message, const Path& path, Model& model) {
  namespace f = field::graph;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes_key(f::node):
        model.nodes.push_back(read_node(message.get_message(), path));
        break;
      case bytes_key(f::initializer):
        model.initializers.push_back(read_tensor(message.get_message(), path));
        break;
      case bytes_key(f::input):
        model.inputs.push_back(read_port(message.get_message(), true));
        break;
      case bytes_key(f::output):
        model.outputs.push_back(read_port(message.get_message(), false));
        break;
      case bytes_key(f::sparse):
        fail(ErrorKind::value, "it has sparse initializers, and Glassine reads only dense ones");
      default:
        message.skip();
    }
  }
}

void read_fields(pbf_reader message, const Path& path, Model& model) {
  namespace f = field::model;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes_key(f::producer):
        model.producer = text_of(message);
        break;
      case bytes_key(f::graph):
        read_graph(message.get_message(), path, model);
        break;
      case bytes_key(f::opset): {
        const pbf_reader opset = message.get_message();
        if (is_standard(text_in(opset, field::opset::domain)))
          model.opset = number_in(opset, field::opset::version).value_or(0);
        break;
      }
      case bytes_key(f::metadata):
        read_entry(message.get_message(), model.metadata);
        break;
      default:
        message.skip();
    }
  }
}

}  // namespace

Model read_model(const Path& path) {
  Model model;
  parse_file(path, ErrorKind::state, [&](const std::string& content) {
    read_fields(pbf_reader(content), path, model);
    if (model.outputs.empty())
      fail(ErrorKind::state, "it is no ONNX file, or is cut short: it has no graph with outputs");
  });
  return model;
}

}  // namespace glassine::onnx
