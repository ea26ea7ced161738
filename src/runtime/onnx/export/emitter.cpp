#include "runtime/onnx/export/emitter.h"

#include "base/fail.h"
#include "runtime/checkpoint/formats.h"

namespace glassine::onnx {
namespace {

constexpr int64_t kOpset = 20;
constexpr int64_t kMostSmallElements = 64;

std::string key_of(const Attribute& attribute) {
  std::string key = attribute.name + "=";
  if (const auto* value = std::get_if<int64_t>(&attribute.value)) return key + std::to_string(*value);
  if (const auto* value = std::get_if<float>(&attribute.value)) return key + fmt::format("{}", *value);
  if (const auto* value = std::get_if<std::string>(&attribute.value)) return key + *value;
  for (const int64_t value : std::get<Ints>(attribute.value)) key += std::to_string(value) + ",";
  return key;
}

void drop_unused(Model& model) {
  std::unordered_set<std::string> used;
  for (const Port& output : model.outputs) used.insert(output.name);
  std::vector<Node> kept;
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](const std::string& name) { return used.contains(name); }))
      continue;
    used.insert(node->inputs.begin(), node->inputs.end());
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  model.nodes = std::move(kept);
  std::erase_if(model.initializers, [&](const Initializer& x) { return !used.contains(x.name); });
}

}  // namespace

DType computed_in(DType dtype) {
  if (dtype == DType::uint32) return DType::int64;
  return is_floating(dtype) ? widened(dtype) : item_size(dtype) < 4 ? DType::int32 : dtype;
}

std::string Emitter::claim(const std::string& wanted) {
  std::string name = wanted;
  while (!names_.insert(name).second) name = fmt::format("{}_{}", wanted, ++counts_[wanted]);
  return name;
}

std::vector<Wire> Emitter::op(const std::string& type, const std::vector<Wire>& inputs,
                              std::vector<Attribute> attributes, const std::vector<DType>& results) {
  Node node{.op = type, .attributes = std::move(attributes)};
  std::string key = type;
  for (const Wire& input : inputs) {
    node.inputs.push_back(input.name);
    key += fmt::format(" {}:{}", input.name.size(), input.name);
  }
  for (const Attribute& attribute : node.attributes) key += " " + key_of(attribute);
  std::vector<Wire>& outputs = made_[key];
  if (type.starts_with("Random")) outputs.clear();
  if (!outputs.empty()) return outputs;
  for (const DType dtype : results) {
    node.outputs.push_back(claim(type));
    outputs.push_back({node.outputs.back(), dtype});
  }
  node.name = node.outputs[0];
  model_.nodes.push_back(std::move(node));
  return outputs;
}

Wire Emitter::op(const std::string& type, const std::vector<Wire>& inputs, std::vector<Attribute> attributes,
                 std::optional<DType> dtype) {
  return op(type, inputs, std::move(attributes), std::vector{dtype.value_or(inputs[0].dtype)})[0];
}

Wire Emitter::weight(const std::string& name, const Tensor& tensor, bool is_trainable) {
  Tensor stored = contiguous(tensor);
  if (stored.dtype() == DType::qint4x2) stored = glassine::cast(stored, DType::int8);
  model_.initializers.push_back({claim(name), stored});
  if (is_floating(stored.dtype())) model_.initializers.back().is_trainable = is_trainable;
  return {model_.initializers.back().name, stored.dtype()};
}

Wire Emitter::constant(const Tensor& tensor) {
  if (tensor.numel() > kMostSmallElements) return weight("constant", tensor, false);
  const Tensor stored = contiguous(tensor);
  std::vector<Wire>& made =
      made_[fmt::format("{} {} {}", name(tensor.dtype()), glassine::to_string(tensor.shape()),
                        checkpoint::as_text(checkpoint::bytes_of(stored)))];
  if (made.empty()) {
    made.push_back(weight("constant", stored, false));
    // So that a loaded graph takes it for a number, not a parameter.
    if (tensor.ndim() == 0) model_.initializers.back().is_trainable.reset();
    small_constants_[made[0].name] = model_.initializers.back().tensor;
  }
  return made[0];
}

Wire Emitter::number(double value, DType dtype) { return cast(constant(Operand(value).tensor()), dtype); }

bool Emitter::is_one(const Wire& x) const {
  const auto found = small_constants_.find(x.name);
  return found != small_constants_.end() && found->second.ndim() == 0 && found->second.item<double>() == 1;
}

Wire Emitter::cast(const Wire& x, DType dtype) {
  if (dtype == DType::qint4x2) dtype = DType::int8;
  if (x.dtype == dtype) return x;
  if (is_complex(dtype)) refuse("ONNX has no complex numbers");
  if (const auto found = small_constants_.find(x.name); found != small_constants_.end())
    return constant(glassine::cast(found->second, dtype));
  // A value that was only widened can be taken as it was.
  if (const auto found = made_.find("narrow " + x.name);
      found != made_.end() && found->second[0].dtype == dtype)
    return found->second[0];
  Wire result = op("Cast", {x}, {{"to", *type_code(dtype)}}, dtype);
  if (dtype == computed_in(x.dtype)) made_["narrow " + result.name] = {x};
  return result;
}

Wire Emitter::reduce(const std::string& type, const Wire& x, const Ints& axes, bool keeps_axes) {
  return axes.empty() ? x : op(type, {x, ints(axes)}, {{"keepdims", int64_t{keeps_axes}}});
}

Wire Emitter::transpose(const Wire& x, const Ints& axes) {
  return std::ranges::is_sorted(axes) ? x : op("Transpose", {x}, {{"perm", axes}});
}

Model Emitter::finish(std::vector<Port> inputs, std::vector<Port> outputs, const std::vector<Wire>& results) {
  std::unordered_set<std::string> computed;
  for (const Node& node : model_.nodes) computed.insert(node.outputs.begin(), node.outputs.end());
  std::unordered_map<std::string, std::string> new_names;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!computed.contains(results[i].name) || !new_names.emplace(results[i].name, outputs[i].name).second)
      model_.nodes.push_back({"Identity", {results[i].name}, {outputs[i].name}, {}, claim("Identity")});
  }
  for (Node& node : model_.nodes) {
    for (Strings* names : {&node.inputs, &node.outputs}) {
      for (std::string& name : *names) {
        if (const auto found = new_names.find(name); found != new_names.end()) name = found->second;
      }
    }
  }
  model_.opset = kOpset;
  model_.producer = kProducer;
  model_.inputs = std::move(inputs);
  model_.outputs = std::move(outputs);
  drop_unused(model_);
  return std::move(model_);
}

}  // namespace glassine::onnx
