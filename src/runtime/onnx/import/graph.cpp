// Checks a model once, and then runs its nodes in order, as calls of our ops.
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/text.h"
#include "glassine/autograd.h"
#include "glassine/jit.h"
#include "runtime/onnx/import/operator.h"
#include "runtime/tensor/tensor_impl.h"

namespace glassine::onnx {
namespace {

// Before 7, broadcasting had other rules.
constexpr int64_t kOldestOpset = 7;

// A value's place in a run.
using Slot = int32_t;
constexpr Slot kLeftOut = -1;

struct Step {
  const Node* node;
  const Operator* op;
  std::vector<Slot> inputs, outputs;
  std::vector<Slot> last_uses;
};

struct Held {
  Tensor tensor;
  bool is_known = false;
};

std::string label_of(const Node& node) {
  const std::string& name = node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  return fmt::format("the {} node '{}'", shorten(node.op, 100), shorten(name, 200));
}

const Operator* find_operator(std::string_view name) {
  for (const Operators operators : {math_operators(), shape_operators(), layer_operators()}) {
    const auto found = std::ranges::find(operators, name, &Operator::name);
    if (found != operators.end()) return &*found;
  }
  return nullptr;
}

void check_operators(const Model& model) {
  std::set<std::string> lacking;
  for (const Node& node : model.nodes) {
    const Operator* op = find_operator(node.op);
    if (!op) lacking.insert(shorten(node.op, 100));
    for (const Attribute& attribute : node.attributes) {
      if (op &&
          (attribute.name.empty() || std::ranges::count(split(op->attributes, ' '), attribute.name) == 0))
        lacking.insert(fmt::format("{} with '{}'", node.op, shorten(attribute.name, 100)));
    }
  }
  std::string listed;
  for (const std::string& name : lacking) listed += (listed.empty() ? "" : ", ") + name;
  if (!lacking.empty()) {
    fail(ErrorKind::state, fmt::format("it needs ONNX operators that Glassine lacks: {}; export the model "
                                       "without them, or run it in ONNX Runtime",
                                       shorten(listed, 2000)));
  }
  if (model.opset < kOldestOpset) {
    fail(ErrorKind::state, model.opset <= 0 ? "it names no opset, so it is cut short or damaged"
                                            : fmt::format("its opset is {}, and Glassine reads {} and later; "
                                                          "convert it with onnx.version_converter",
                                                          model.opset, kOldestOpset));
  }
}

// The names that any of `ops` reads, from its input `first` on.
std::unordered_set<std::string> read_by(const Model& model, Words ops, size_t first) {
  std::unordered_set<std::string> names;
  for (const Node& node : model.nodes) {
    for (size_t i = first; i < node.inputs.size() && is_any_of(node.op, ops); ++i)
      names.insert(node.inputs[i]);
  }
  return names;
}

void check_inputs(const Model& model, const Tensors& inputs) {
  if (inputs.size() != model.inputs.size()) {
    std::string names;
    for (const Port& port : model.inputs) names += (names.empty() ? "" : ", ") + printable(port.name);
    fail({"GraphCell", "inputs", std::to_string(inputs.size()),
          fmt::format("{} ({})", model.inputs.size(), names), ErrorKind::type});
  }
  std::map<std::string_view, int64_t> named;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = model.inputs[i];
    const Shape& shape = inputs[i].shape();
    const auto reject = [&](const std::string& wanted, ErrorKind kind = ErrorKind::value) {
      fail({"GraphCell", printable(port.name), describe(inputs[i]), wanted, kind});
    };
    if (inputs[i].dtype() != port.dtype)
      reject(fmt::format("{}; cast it", name(port.dtype)), ErrorKind::type);
    if (port.has_rank && shape.size() != port.sizes.size()) reject("the shape " + to_string(port.sizes));
    for (size_t axis = 0; axis < port.sizes.size(); ++axis) {
      const Size& size = port.sizes[axis];
      const auto reject_size = [&](const std::string& why) {
        reject(fmt::format("the shape {}, where {}", to_string(port.sizes), why));
      };
      if (!size.is_dynamic() && shape[axis] != size.value)
        reject_size(fmt::format("axis {} is fixed; export the model with a dynamic size there", axis));
      const std::string symbol = printable(size.name);
      if (shape[axis] < size.min) reject_size(fmt::format("{} is at least {}", symbol, size.min));
      if (shape[axis] > size.max) reject_size(fmt::format("{} is at most {}", symbol, size.max));
      if (!size.admits(shape[axis]))
        reject_size(fmt::format("{} leaves {} when divided by {}", symbol, size.remainder, size.divisor));
      // Other writers give one name to sizes that may differ.
      if (!size.is_dynamic() || model.producer != kProducer) continue;
      const int64_t earlier = named.emplace(size.name, shape[axis]).first->second;
      if (earlier != shape[axis]) reject_size(fmt::format("{} is {}, as it is earlier", symbol, earlier));
    }
  }
}

}  // namespace

struct Graph::Plan {
  explicit Plan(Model read);
  Slot define(const std::string& name, Held value = {});
  Slot slot_of(const std::string& name) const;
  void add_initializers();
  void run(const Step& step, std::vector<Held>& values) const;
  Tensors run(const Tensors& inputs, const Tensors& given_weights) const;

  Model model;
  detail::JitState compiled{{.name = "GraphCell"}};
  std::unordered_map<std::string, Slot> slots;
  std::vector<Held> start;  // What each slot holds before a run.
  std::vector<Step> steps;
  std::vector<nn::NamedParameter> weights;
  std::vector<Slot> input_slots, weight_slots, output_slots;
};

Slot Graph::Plan::define(const std::string& name, Held value) {
  if (name.empty()) return kLeftOut;
  const auto slot = static_cast<Slot>(start.size());
  if (!slots.emplace(name, slot).second)
    fail(ErrorKind::state, fmt::format("two of its values are named '{}'", shorten(name, 200)));
  start.push_back(std::move(value));
  return slot;
}

Slot Graph::Plan::slot_of(const std::string& name) const {
  const auto found = slots.find(name);
  if (found != slots.end()) return found->second;
  fail(ErrorKind::state, fmt::format("it uses the value '{}' before anything gives it", shorten(name, 200)));
}

void Graph::Plan::add_initializers() {
  // Other programs' files do not say which floats were learned.
  const auto settings = read_by(model, {"Resize", "Upsample", "Clip", "Pad", "OneHot", "Dropout"}, 1);
  const auto statistics = read_by(model, {"BatchNormalization"}, 3);
  for (auto& [name, tensor, is_trainable] : model.initializers) {
    const bool is_weight = is_floating(tensor.dtype()) &&
                           (is_trainable.has_value() || (tensor.ndim() > 0 && !settings.contains(name)));
    const Slot slot = define(name, {tensor, !is_weight});
    if (!is_weight || slot == kLeftOut) continue;
    tensor.set_requires_grad(is_trainable.value_or(!statistics.contains(name)));
    weights.push_back({name, tensor});
    weight_slots.push_back(slot);
  }
}

Graph::Plan::Plan(Model read) : model(std::move(read)) {
  check_operators(model);
  add_initializers();
  // Old files list their initializers among the inputs.
  std::erase_if(model.inputs, [&](const Port& port) { return slots.contains(port.name); });
  for (const Port& port : model.inputs) {
    define(port.name);
    input_slots.push_back(slot_of(port.name));
  }
  for (const Node& node : model.nodes) {
    Step step{&node, find_operator(node.op)};
    for (const std::string& name : node.inputs)
      step.inputs.push_back(name.empty() ? kLeftOut : slot_of(name));
    for (const std::string& name : node.outputs) step.outputs.push_back(define(name));
    if (node.op == "Constant" && node.inputs.empty()) {
      run(step, start);
    } else {
      steps.push_back(std::move(step));
    }
  }
  for (const Port& port : model.outputs) output_slots.push_back(slot_of(port.name));
  // A value that is let go need never reach memory.
  std::unordered_set<Slot> is_needed(output_slots.begin(), output_slots.end());
  is_needed.insert(kLeftOut);
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    for (const std::vector<Slot>* used : {&step->inputs, &step->outputs}) {
      for (const Slot slot : *used) {
        if (is_needed.insert(slot).second) step->last_uses.push_back(slot);
      }
    }
  }
}

void Graph::Plan::run(const Step& step, std::vector<Held>& values) const {
  Tensors inputs;
  std::vector<bool> is_known;
  bool are_sizes = true;
  for (const Slot slot : step.inputs) {
    inputs.push_back(slot == kLeftOut ? Tensor() : values[slot].tensor);
    is_known.push_back(slot != kLeftOut && values[slot].is_known);
    are_sizes = are_sizes && is_known.back() && is_like_sizes(inputs.back());
  }
  try {
    const Invocation call{*step.node, model.opset, inputs, is_known};
    const Tensor folded = are_sizes ? fold_sizes(call) : Tensor();
    const Tensors results = folded.defined() ? Tensors{folded} : step.op->run(call);
    const bool is_worked_out = folded.defined() || is_any_of(step.node->op, {"Constant", "Shape", "Size"});
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      if (step.outputs[i] == kLeftOut) continue;
      if (i >= results.size() || !results[i].defined()) call.reject(fmt::format("it has no output {}", i));
      const bool is_known_view =
          !inputs.empty() && is_known[0] && results[i].impl().storage == inputs[0].impl().storage;
      values[step.outputs[i]] = {results[i], is_worked_out || is_known_view};
    }
  } catch (const Error& error) {
    fail(error.kind(), fmt::format("{}: {}", label_of(*step.node), printable(error.what())));
  }
  for (const Slot slot : step.last_uses) values[slot] = {};
}

Tensors Graph::Plan::run(const Tensors& inputs, const Tensors& given_weights) const {
  std::vector<Held> values = start;
  for (size_t i = 0; i < inputs.size(); ++i) values[input_slots[i]] = {inputs[i]};
  for (size_t i = 0; i < given_weights.size(); ++i) values[weight_slots[i]] = {given_weights[i]};
  std::unordered_set<const Storage*> taken;
  for (const Held& value : values) {
    if (value.tensor.defined()) taken.insert(value.tensor.impl().storage.get());
  }
  for (const Step& step : steps) run(step, values);
  // Each result is the caller's to change.
  Tensors results;
  for (const Slot slot : output_slots) {
    const Tensor& result = values[slot].tensor;
    const TensorImpl& impl = result.impl();
    const bool is_own = taken.insert(impl.storage.get()).second && !(impl.view && impl.view->repeats);
    results.push_back(is_own ? result : clone(result));
  }
  return results;
}

Graph::Graph(const std::filesystem::path& path) {
  Model model = read_model(path);
  try {
    plan_ = std::make_shared<const Plan>(std::move(model));
  } catch (const Error& error) {
    fail(ErrorKind::state,
         fmt::format("cannot load the graph '{}': {}", valid_utf8(path.native()), error.what()));
  }
}

const std::vector<Port>& Graph::inputs() const { return plan_->model.inputs; }
const std::vector<Port>& Graph::outputs() const { return plan_->model.outputs; }
const Metadata& Graph::metadata() const { return plan_->model.metadata; }
const std::vector<nn::NamedParameter>& Graph::weights() const { return plan_->weights; }

Tensors Graph::operator()(const Tensors& inputs, const Tensors& weights) const {
  check_inputs(plan_->model, inputs);
  if (!weights.empty() && weights.size() != plan_->weights.size())
    fail({"GraphCell", "weights", std::to_string(weights.size()), std::to_string(plan_->weights.size())});
  Tensors results;
  plan_->compiled.run([&] { results = plan_->run(inputs, weights); });
  return results;
}

}  // namespace glassine::onnx

namespace glassine::nn {

GraphCell::GraphCell(onnx::Graph graph) : graph_(std::move(graph)) {
  for (const auto& [name, tensor] : graph_.weights())
    weights_.push_back(tensor.requires_grad() ? add_parameter(name, tensor) : add_state(name, tensor));
}

Tensor GraphCell::construct(const Tensor& input) const {
  if (graph_.outputs().size() != 1)
    fail(ErrorKind::type, "GraphCell: the graph has several outputs; `call` returns them all");
  return call({input})[0];
}

}  // namespace glassine::nn
