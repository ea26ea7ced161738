// An ONNX model in memory, as far as Glassine reads and writes one.
#pragma once

#include <optional>
#include <variant>

#include "glassine/onnx.h"

namespace glassine::onnx {

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

inline constexpr std::string_view kProducer = "glassine";

struct Attribute {
  std::string name;
  // Nothing for the kinds that no operator of ours takes, such as a subgraph.
  std::variant<std::monostate, int64_t, float, std::string, Tensor, Ints, Floats, Strings> value;
};

struct Node {
  std::string op;  // After its domain and a dot, if that is not ONNX's own.
  Strings inputs;  // An empty name leaves one out.
  Strings outputs;
  std::vector<Attribute> attributes;
  std::string name;
};

struct Initializer {
  std::string name;
  Tensor tensor;
  std::optional<bool> is_trainable;  // Only our files say.
};

struct Model {
  int64_t opset = 0;
  std::string producer;
  std::vector<Node> nodes;
  std::vector<Initializer> initializers;
  std::vector<Port> inputs, outputs;
  Metadata metadata;
};

Model read_model(const std::filesystem::path& path);
void write_model(const std::filesystem::path& path, const Model& model, bool has_external_data);

// TensorProto.DataType, both ways.
std::optional<int64_t> type_code(DType dtype);
DType dtype_of_code(int64_t code);

inline Tensor tensor_of(const Ints& values) { return Tensor::from_vector(values, {std::ssize(values)}); }

// The kernel of Resize's cubic mode.
double cubic_weight(double distance, double a);

// "[batch, 3]".
std::string to_string(const std::vector<Size>& sizes);

}  // namespace glassine::onnx
