#include "runtime/onnx/export/translator.h"

#include "base/fail.h"
#include "glassine/autograd.h"
#include "glassine/random.h"
#include "runtime/onnx/export/prober.h"

namespace glassine::onnx {
namespace {

Measures without_ones(Measures shape) {
  std::erase(shape, Measure(1));
  return shape;
}

void check_ports(const std::vector<Port>& inputs, const Strings& output_names) {
  Strings names = output_names;
  for (const Port& input : inputs) {
    if (!type_code(input.dtype))
      refuse(
          fmt::format("its input '{}' is {}, which ONNX cannot compute with", input.name, name(input.dtype)));
    if (!input.has_rank)
      refuse(fmt::format("its input '{}' has an unknown rank, which ONNX does not allow", input.name));
    names.push_back(input.name);
  }
  for (const std::string& name : names) {
    if (name.empty() || std::ranges::count(names, name) > 1)
      refuse(fmt::format("each input and output needs a name of its own, and '{}' is none", name));
  }
}

// Recording draws seeds, and must leave the program's random numbers as they would have been.
class KeptRandomState {
 public:
  KeptRandomState() = default;
  KeptRandomState(const KeptRandomState&) = delete;
  KeptRandomState& operator=(const KeptRandomState&) = delete;
  ~KeptRandomState() { default_generator().set_state(state_); }

 private:
  Generator::State state_ = default_generator().state();
};

Model model_of(const Function& function, const std::vector<Port>& inputs, const SaveOptions& options) {
  check_ports(inputs, options.output_names);
  const NoGrad no_grad;
  const KeptRandomState kept;
  Prober prober(function, inputs);
  const auto translate = [&] {
    const Recording recording = prober.merged();
    return Translator(recording, options).translate(prober.inputs());
  };
  Model model = translate();
  return prober.probe_far() ? translate() : std::move(model);
}

}  // namespace

Measures stored_shape(const Measures& shape, const Ints& order) {
  Measures stored = shape;
  for (size_t axis = 0; axis < order.size(); ++axis) stored[order[axis]] = shape[axis];
  return stored;
}

std::optional<double> fixed_number(const RecordedValue& value) {
  if (value.constants.size() != 1 || !value.is_number || is_complex(value.dtype)) return std::nullopt;
  return value.constants[0].item<double>();
}

Ints axes_in(int64_t mask, const Arranged& x) {
  Ints axes;
  for (int64_t axis = 0; mask >> axis != 0; ++axis) {
    if (mask >> axis & 1) axes.push_back(x.axis(axis));
  }
  std::ranges::sort(axes);
  return axes;
}

const nn::NamedParameter* Translator::name_of(const Tensor& tensor) const {
  for (const nn::NamedParameter& weight : options_.weights) {
    if (weight.tensor.impl().storage == tensor.impl().storage) return &weight;
  }
  // Memory that NumPy can reach is recorded as a copy.
  for (const nn::NamedParameter& weight : options_.weights) {
    if (weight.tensor.impl().storage->is_exposed() && have_equal_content(weight.tensor, tensor))
      return &weight;
  }
  return nullptr;
}

Wire Translator::leaf(const RecordedValue& value) {
  const Tensor& tensor = value.constants[0];
  if (is_complex(value.dtype)) refuse("ONNX has no complex numbers");
  if (value.constants.size() == 1) {
    const nn::NamedParameter* named = value.is_number ? nullptr : name_of(tensor);
    if (value.is_state) {
      refuse(
          fmt::format("it reads {}, which the model also changes, and an ONNX graph keeps no state between "
                      "calls; pass it in and return its new value",
                      named ? "'" + named->name + "'" : describe(tensor)));
    }
    if (!named) return tensor.requires_grad() ? weight("weight", tensor, true) : constant(tensor);
    if (!weights_.contains(named))
      weights_[named] = weight(named->name, tensor, named->tensor.requires_grad());
    return weights_[named];
  }
  // A few numbers, such as a shape, can each have a formula.
  constexpr int64_t kMostNumbers = 16;
  const Measure count = product(value.shape);
  const size_t probes = value.constants.size();
  if (!count.is_fixed() || count.fixed() > kMostNumbers || value.dtype == DType::bool_) {
    refuse(fmt::format(
        "it reads a tensor that is built outside the graph and changes with a dynamic size ({} at "
        "{}); build it with ops such as arange and tril, or fix the size",
        describe(tensor), recording_.probes[0]));
  }
  std::vector<Wire> numbers;
  for (int64_t i = 0; i < count.fixed(); ++i) {
    if (is_integer(value.dtype)) {
      numbers.push_back(
          size(Measure::over(probes, [&](size_t p) { return value.constant(p).to_vector<int64_t>()[i]; })));
      continue;
    }
    std::vector<double> seen;
    for (const Tensor& own : value.constants) seen.push_back(own.to_vector<double>()[i]);
    numbers.push_back(std::ranges::count(seen, seen[0]) == std::ssize(seen)
                          ? number(seen[0], DType::float64)
                          : real(seen, value.dtype == DType::float64 ? 1e-11 : 1e-6));
  }
  if (value.shape.empty()) return cast(numbers[0], value.dtype);
  for (Wire& own : numbers) own = reshape(own, {}, {1});
  return cast(reshape(op("Concat", numbers, {{"axis", int64_t{0}}}), {count}, value.shape), value.dtype);
}

const Arranged& Translator::get(ValueId id) {
  if (values_[id].wire.name.empty()) values_[id] = leaf(about(id));
  return values_[id];
}

Wire Translator::in_order(ValueId id, const Ints& order) {
  const Arranged &x = get(id), wanted({}, order);
  Ints axes(shape(id).size());
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis) axes[wanted.axis(axis)] = x.axis(axis);
  return transpose(x.wire, axes);
}

Wire Translator::beside(ValueId id, const Ints& order) {
  if (order.empty() || shape(id).empty()) return in_order(id);
  if (shape(id).size() == order.size()) return in_order(id, order);
  Measures longer = shape(id);
  longer.insert(longer.begin(), order.size() - longer.size(), 1);
  Measures stored = stored_shape(longer, order);
  if (without_ones(longer).size() <= 1) {
    while (!stored.empty() && stored[0] == 1) stored.erase(stored.begin());
    return reshape(in_order(id), shape(id), stored);
  }
  Ints axes(order.size());
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis) axes[order[axis]] = axis;
  return transpose(reshape(in_order(id), shape(id), longer), axes);
}

Ints Translator::common_order(const RecordedCall& call) {
  const Measures& result = shape(call.results[0]);
  for (const bool is_strict : {true, false}) {
    for (const ValueId input : call.inputs) {
      if (is_strict ? shape(input) == result : shape(input).size() == result.size()) return get(input).order;
    }
  }
  return {};
}

void Translator::find_uses() {
  is_used_.assign(values_.size(), false);
  for (const ValueId output : recording_.outputs) is_used_[output] = true;
  for (size_t index = recording_.calls.size(); index-- > 0;) {
    const RecordedCall& call = recording_.calls[index];
    if (std::ranges::none_of(call.results, [&](ValueId id) { return is_used(id); })) continue;
    const std::optional<Rewrite> rewrite = find_rewrite(recording_, call.results[0]);
    for (const ValueId input : rewrite ? rewrite->inputs : call.inputs) is_used_[input] = true;
    if (rewrite) rewrites_[index] = *rewrite;
  }
}

void Translator::translate_call(size_t index) {
  const RecordedCall& call = recording_.calls[index];
  if (std::ranges::none_of(call.results, [&](ValueId id) { return is_used(id); })) return;
  try {
    if (is_complex(about(call.results[0]).dtype)) refuse("ONNX has no complex numbers");
    Translation results;
    if (rewrites_.contains(index)) results = {rewrites_[index].emit(*this)};
    for (const auto way : {translate_by_rule, translate_layer, translate_lowering}) {
      if (results.empty()) results = way(*this, call);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const ValueId id = call.results[i];
      if (std::ranges::is_sorted(results[i].order)) results[i].order.clear();
      values_[id] = {cast(results[i].wire, about(id).dtype), results[i].order};
      if (is_used(id)) note_shape(values_[id].wire, stored_shape(shape(id), results[i].order));
    }
  } catch (const Error& error) {
    fail(error.kind(), fmt::format("cannot express the op '{}' in ONNX: {}", call.op->name, error.what()));
  }
}

std::vector<Port> Translator::output_ports(const std::vector<Port>& inputs) {
  const size_t count = recording_.outputs.size();
  const Strings& names = options_.output_names;
  if (count == 0) refuse("the model returns no tensor");
  if (!names.empty() && names.size() != count)
    refuse(fmt::format("there are {} output names, and the model returns {} tensors", names.size(), count));
  std::vector<std::pair<Measure, std::string>> named;
  for (const RecordedValue& value : recording_.values) {
    for (size_t axis = 0; value.argument >= 0 && axis < value.shape.size(); ++axis)
      named.emplace_back(value.shape[axis], inputs[value.argument].sizes[axis].name);
  }
  std::vector<Port> ports;
  for (size_t i = 0; i < count; ++i) {
    const RecordedValue& value = about(recording_.outputs[i]);
    Port port{claim(!names.empty() ? names[i]
                    : count == 1   ? "output"
                                   : fmt::format("output_{}", i)),
              value.dtype};
    if (!type_code(value.dtype))
      refuse(fmt::format("it returns {}, which ONNX cannot compute with", name(value.dtype)));
    for (const Measure& size : value.shape) {
      named.emplace_back(size, fmt::format("{}_{}", port.name, port.sizes.size()));
      const std::string& name =
          std::ranges::find(named, size, [](const auto& pair) { return pair.first; })->second;
      port.sizes.push_back(size.is_fixed() ? Size(size.fixed()) : Size(name));
    }
    ports.push_back(std::move(port));
  }
  return ports;
}

Model Translator::translate(const std::vector<Port>& inputs) {
  for (size_t id = 0; id < values_.size(); ++id) {
    const RecordedValue& value = recording_.values[id];
    if (value.argument < 0) continue;
    values_[id] = Wire{claim(inputs[value.argument].name), value.dtype};
    note_shape(values_[id].wire, value.shape);
  }
  std::vector<Port> outputs = output_ports(inputs);
  find_uses();
  for (size_t index = 0; index < recording_.calls.size(); ++index) translate_call(index);
  std::vector<Wire> results;
  results.reserve(recording_.outputs.size());
  for (const ValueId output : recording_.outputs) results.push_back(in_order(output));
  Model model = finish(inputs, std::move(outputs), results);
  model.metadata = options_.metadata;
  return model;
}

void save(const std::filesystem::path& path, const Function& function, const std::vector<Port>& inputs,
          const SaveOptions& options) {
  for (const nn::NamedParameter& weight : options.weights) weight.tensor.impl().storage->prepare_read();
  Model model;
  try {
    model = model_of(function, inputs, options);
  } catch (const Error& error) {
    // The function's own failure may carry an interpreter's exception.
    if (dynamic_cast<const std::nested_exception*>(&error) ||
        std::string_view(error.what()).starts_with("export: "))
      throw;
    fail(error.kind(), fmt::format("export: {}", error.what()));
  }
  write_model(path, model, options.has_external_data);
}

void save(const std::filesystem::path& path, const nn::Cell& cell, const Port& input, SaveOptions options) {
  for (nn::NamedParameter& parameter : cell.parameters_and_names())
    options.weights.push_back(std::move(parameter));
  save(path, [&](const Tensors& inputs) { return Tensors{cell(inputs[0])}; }, {input}, options);
}

}  // namespace glassine::onnx
