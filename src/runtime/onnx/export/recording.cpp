#include "runtime/onnx/export/recording.h"

#include <cstring>
#include <set>
#include <unordered_map>

#include "base/fail.h"
#include "runtime/graph/sketch.h"
#include "runtime/ops/recurrent.h"

namespace glassine::onnx {
namespace {

using Tag = graph::Record::Tag;

const Storage* storage_of(const Tensor& tensor) { return tensor.impl().storage.get(); }

Measures measures_of(const Dims& dims) {
  Measures measures;
  for (const Dim dim : dims) measures.emplace_back(dim.value());
  return measures;
}

// Walks a sketch's items. An argument appears as a `full` of its marker.
class Lister {
 public:
  Lister(const graph::Sketch& sketch, const Tensors& markers) : markers_(markers) {
    const Tensor* input = sketch.inputs.data();
    for (const auto& [tag, small, large, body] : graph::Record::items_of(sketch.record.words())) {
      if (tag == Tag::input) add_input(*input++);
      if (tag == Tag::call) {
        const auto bits = body.last(large);
        add_call(*std::bit_cast<const Op*>(body[0]), body.subspan(1, small), Dims(bits.begin(), bits.end()));
      }
      if (tag == Tag::output) recording.outputs.push_back(ids_[large]);
      if (tag == Tag::write_back) recording.values[ids_[large]].is_state = true;
    }
  }

  Recording recording;

 private:
  ValueId add(const Spec& spec, RecordedValue value) {
    value.dtype = spec.dtype;
    value.shape = measures_of(spec.shape);
    value.is_number = spec.is_number;
    specs_.push_back(spec);
    ids_.push_back(static_cast<ValueId>(recording.values.size()));
    recording.values.push_back(std::move(value));
    return ids_.back();
  }

  void add_input(const Tensor& tensor) {
    add({to_dims(tensor.shape()), tensor.dtype(), tensor.impl().is_number}, {.constants = {tensor}});
  }

  void add_call(const Op& op, std::span<const int64_t> inputs, const Attributes& attributes) {
    RecordedCall call{.op = &op, .attributes = measures_of(attributes)};
    std::vector<Spec> specs;
    for (const int64_t input : inputs) {
      specs.push_back(specs_[input]);
      call.inputs.push_back(ids_[input]);
    }
    const Specs results = infer({op, specs, attributes});
    if (op.name == "clone" && !specs[0].is_number) {
      specs_.push_back(results[0]);
      return ids_.push_back(call.inputs[0]);
    }
    if (op.name == "full" && !recording.values[call.inputs[0]].constants.empty()) {
      const auto marker =
          std::ranges::find(markers_, storage_of(recording.values[call.inputs[0]].constants[0]), storage_of);
      if (marker != markers_.end()) {
        add(results[0], {.argument = static_cast<int32_t>(marker - markers_.begin())});
        return;
      }
    }
    for (const Spec& spec : results)
      call.results.push_back(add(spec, {.producer = static_cast<int32_t>(recording.calls.size())}));
    recording.calls.push_back(std::move(call));
  }

  const Tensors& markers_;
  std::vector<Spec> specs_;  // These two go by the record's numbers.
  std::vector<ValueId> ids_;
};

std::vector<std::string_view> work_of(const Recording& recording) {
  std::vector<std::string_view> names;
  for (const RecordedCall& call : recording.calls) {
    if (!call.op->view && call.op->name != "update_view") names.push_back(call.op->name);
  }
  return names;
}

[[noreturn]] void refuse_difference(const Recording& a, const Recording& b, const std::string& what) {
  refuse(fmt::format(
      "the model does other work at {} than at {} ({}), and an ONNX file holds one graph; fix that "
      "size, or narrow it with Symbol(min=..., max=...)",
      b.probes[0], a.probes[0], what));
}

// Pairs a probe's calls with those of a model probe. A view that changes nothing is never recorded, so the
// probe may lack some.
class Alignment {
 public:
  Alignment(const Recording& model, const Recording& probe)
      : model_(model), probe_(probe), own_(model.values.size(), -1), same_as_(model.values.size(), -1) {
    pair_leaves();
    size_t next = 0;
    for (const RecordedCall& call : model.calls) {
      if (next < probe.calls.size() && corresponds(call, probe.calls[next])) {
        pair(call, probe.calls[next++]);
      } else if (may_change_nothing(call)) {
        same_as_[call.results[0]] = root_of(call.inputs[0]);
        calls_.push_back(nullptr);
      } else {
        return;
      }
    }
    if (next < probe.calls.size() || model.outputs.size() != probe.outputs.size()) return;
    for (size_t i = 0; i < model.outputs.size(); ++i) {
      if (!may_pair(model.outputs[i], probe.outputs[i])) return;
      own_[root_of(model.outputs[i])] = probe.outputs[i];
    }
    holds = true;
  }

  bool holds = false;

  // Null for a constant that nothing uses.
  const RecordedValue* value(ValueId id) const {
    return own_[root_of(id)] < 0 ? nullptr : &probe_.values[own_[root_of(id)]];
  }

  int64_t attribute(size_t call, size_t i) const {
    if (calls_[call]) return calls_[call]->attributes[i].at(0);
    const RecordedCall& view = model_.calls[call];
    const RecordedValue* source = value(view.inputs[0]);
    if (!source) return view.attributes[i].at(0);
    if (view.op->view != ViewKind::slice) return source->shape[i].at(0);
    const int64_t axis = view.attributes[0].at(0);
    return std::array<int64_t, 4>{axis, 0, source->shape[axis].at(0), 1}[i];
  }

 private:
  ValueId root_of(ValueId id) const { return same_as_[id] < 0 ? id : same_as_[id]; }

  void pair_leaves() {
    std::unordered_map<const Storage*, ValueId> constants;
    std::unordered_map<int32_t, ValueId> arguments;
    for (ValueId id = 0; id < std::ssize(probe_.values); ++id) {
      const RecordedValue& value = probe_.values[id];
      if (!value.constants.empty()) constants[storage_of(value.constants[0])] = id;
      if (value.argument >= 0) arguments[value.argument] = id;
    }
    for (size_t id = 0; id < own_.size(); ++id) {
      const RecordedValue& value = model_.values[id];
      if (value.argument >= 0) own_[id] = arguments.at(value.argument);
      if (value.constants.empty() || value.is_number) continue;
      if (const auto found = constants.find(storage_of(value.constants[0])); found != constants.end())
        own_[id] = found->second;
    }
  }

  static bool are_alike(const RecordedValue& a, const RecordedValue& b) {
    return a.dtype == b.dtype && a.shape.size() == b.shape.size() && a.is_number == b.is_number;
  }

  bool may_pair(ValueId id, ValueId own) const {
    if (own_[root_of(id)] >= 0) return own_[root_of(id)] == own;
    return !probe_.values[own].constants.empty() && are_alike(model_.values[id], probe_.values[own]);
  }

  // A broadcast that only adds axes of size 1 is recorded as a reshape.
  bool stands_for_broadcast(const RecordedCall& call, const RecordedCall& own) const {
    if (call.op->view != ViewKind::broadcast || own.op->view != ViewKind::reshape) return false;
    const Measures& from = probe_.values[own.inputs[0]].shape;
    return from.size() <= own.attributes.size() &&
           std::equal(from.rbegin(), from.rend(), own.attributes.rbegin());
  }

  bool corresponds(const RecordedCall& call, const RecordedCall& own) const {
    if ((call.op != own.op && !stands_for_broadcast(call, own)) || call.inputs.size() != own.inputs.size() ||
        call.attributes.size() != own.attributes.size() || call.results.size() != own.results.size() ||
        (call.op->view == ViewKind::slice && call.attributes[0] != own.attributes[0]) ||
        (call.op->view == ViewKind::permute && call.attributes != own.attributes)) {
      return false;
    }
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (!may_pair(call.inputs[i], own.inputs[i])) return false;
    }
    return are_alike(model_.values[call.results[0]], probe_.values[own.results[0]]);
  }

  void pair(const RecordedCall& call, const RecordedCall& own) {
    for (size_t i = 0; i < call.inputs.size(); ++i) own_[root_of(call.inputs[i])] = own.inputs[i];
    for (size_t i = 0; i < call.results.size(); ++i) own_[call.results[i]] = own.results[i];
    calls_.push_back(&own);
  }

  bool may_change_nothing(const RecordedCall& call) const {
    return call.op->view && call.op->view != ViewKind::permute &&
           model_.values[call.inputs[0]].shape.size() == model_.values[call.results[0]].shape.size();
  }

  const Recording &model_, &probe_;
  std::vector<ValueId> own_, same_as_;
  std::vector<const RecordedCall*> calls_;
};

bool has_empty_value(const Recording& recording) {
  return std::ranges::any_of(recording.values, [](const RecordedValue& v) { return product(v.shape) == 0; });
}

void merge_value(RecordedValue& value, ValueId id, const std::vector<Alignment>& alignments) {
  if (std::ranges::any_of(alignments, [&](const Alignment& a) { return !a.value(id); })) return;
  for (size_t axis = 0; axis < value.shape.size(); ++axis) {
    value.shape[axis] = Measure::over(alignments.size(),
                                      [&](size_t p) { return alignments[p].value(id)->shape[axis].at(0); });
  }
  if (value.constants.empty()) return;
  Tensors seen;
  for (const Alignment& alignment : alignments) seen.push_back(alignment.value(id)->constants[0]);
  value.is_state = value.is_state && storage_of(seen[0]) == storage_of(seen.back());
  if (!std::ranges::all_of(seen, [&](const Tensor& tensor) { return have_equal_content(tensor, seen[0]); }))
    value.constants = std::move(seen);
}

template <class Function>
Measure wrapping(const Measure& a, const Measure& b, Function function) {
  return a.with(b, [&](uint64_t x, uint64_t y) { return static_cast<int64_t>(function(x, y)); });
}

}  // namespace

void refuse(const std::string& why) { fail(ErrorKind::value, why); }

size_t Measure::distinct_values() const { return std::set(values_.begin(), values_.end()).size(); }

int64_t Measure::fixed() const {
  if (!is_fixed())
    refuse("one of its settings depends on a dynamic size, and ONNX takes only a constant there");
  return values_[0];
}

Measure operator+(const Measure& a, const Measure& b) { return wrapping(a, b, std::plus()); }
Measure operator-(const Measure& a, const Measure& b) { return wrapping(a, b, std::minus()); }
Measure operator*(const Measure& a, const Measure& b) { return wrapping(a, b, std::multiplies()); }

Measure product(const Measures& sizes) {
  Measure result = 1;
  for (const Measure& size : sizes) result = result * size;
  return result;
}

bool have_equal_content(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (storage_of(a) == storage_of(b) || a.numel() == 0) return true;
  const Tensor first = contiguous(a), second = contiguous(b);
  for (const Tensor& tensor : {first, second}) tensor.impl().storage->wait_for_streams(Use::read);
  return std::memcmp(first.impl().data(), second.impl().data(), a.numel() * item_size(a.dtype())) == 0;
}

Recording record(const Function& function, const std::vector<Port>& inputs,
                 const std::vector<Shape>& shapes) {
  const ops::UnrolledLayers unrolled;
  Tensors markers;
  for (const Port& input : inputs) markers.push_back(allocate_tensor({}, input.dtype));
  const graph::Sketch sketch = graph::sketch("export", [&] {
    // Pending, so that reading one is an error too.
    Tensors arguments;
    for (size_t i = 0; i < inputs.size(); ++i) arguments.push_back(full(shapes[i], markers[i]));
    return function(arguments);
  });
  return std::move(Lister(sketch, markers).recording);
}

void require_same_work(const Recording& a, const Recording& b) {
  const std::vector<std::string_view> first = work_of(a), second = work_of(b);
  const auto [x, y] = std::ranges::mismatch(first, second);
  if (x != first.end() || y != second.end()) {
    refuse_difference(a, b,
                      fmt::format("{} in place of {}", y == second.end() ? "nothing" : *y,
                                  x == first.end() ? "nothing" : *x));
  }
  const auto is_same_rank = [&](ValueId i, ValueId j) {
    return a.values[i].shape.size() == b.values[j].shape.size();
  };
  if (!std::ranges::equal(a.outputs, b.outputs, is_same_rank))
    refuse_difference(a, b, "its outputs have other axes");
}

Recording merge(const std::vector<Probe>& probes) {
  const Recording& model =
      std::ranges::max_element(probes, {}, [](const Probe& probe) {
        return std::tuple(!probe.is_at_edge, !has_empty_value(probe.recording), probe.recording.calls.size());
      })->recording;
  Recording merged = model;
  merged.probes.clear();
  std::vector<Alignment> alignments;
  for (const auto& [recording, is_at_edge] : probes) {
    // An empty slice does not say where it starts.
    if (has_empty_value(recording) && !has_empty_value(model)) continue;
    Alignment alignment(model, recording);
    if (!alignment.holds && !is_at_edge)
      refuse_difference(model, recording, "it arranges its values otherwise");
    if (!alignment.holds) continue;
    alignments.push_back(std::move(alignment));
    merged.probes.push_back(recording.probes[0]);
  }
  for (ValueId id = 0; id < std::ssize(merged.values); ++id) merge_value(merged.values[id], id, alignments);
  for (size_t call = 0; call < merged.calls.size(); ++call) {
    Measures& attributes = merged.calls[call].attributes;
    for (size_t i = 0; i < attributes.size(); ++i)
      attributes[i] =
          Measure::over(alignments.size(), [&](size_t p) { return alignments[p].attribute(call, i); });
  }
  return merged;
}

}  // namespace glassine::onnx
