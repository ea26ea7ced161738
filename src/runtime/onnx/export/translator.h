// Turns a recording's calls into ONNX nodes.
#pragma once

#include "runtime/onnx/export/emitter.h"

namespace glassine::onnx {

// A value with a permutation that has yet to be applied: its axis i is the wire's axis order[i]. Our images
// have their channels last and ONNX's have them first, so this is what lets the transposes cancel.
struct Arranged {
  Arranged(Wire wire = {}, Ints order = {}) : wire(std::move(wire)), order(std::move(order)) {}
  int64_t axis(int64_t logical) const { return order.empty() ? logical : order[logical]; }

  Wire wire;
  Ints order;  // Empty for none.
};

// `shape` in the order of the wire's axes.
Measures stored_shape(const Measures& shape, const Ints& order);

// Several calls that one ONNX operator stands for.
struct Rewrite {
  std::vector<ValueId> inputs;
  std::function<Arranged(class Translator&)> emit;
};

class Translator : public Emitter {
 public:
  Translator(const Recording& recording, const SaveOptions& options)
      : Emitter(recording.probes),
        recording_(recording),
        options_(options),
        values_(recording.values.size()) {}
  Model translate(const std::vector<Port>& inputs);

  const Recording& recording() const { return recording_; }
  const RecordedValue& about(ValueId id) const { return recording_.values[id]; }
  const Measures& shape(ValueId id) const { return about(id).shape; }
  bool is_used(ValueId id) const { return is_used_[id]; }

  const Arranged& get(ValueId id);
  // The value with its axes stored in that order, or in their own.
  Wire in_order(ValueId id, const Ints& order = {});
  // The same for a value that broadcasts to `order.size()` axes.
  Wire beside(ValueId id, const Ints& order);
  // The order of the first of these that has as many axes as the result.
  Ints common_order(const RecordedCall& call);

 private:
  std::vector<Port> output_ports(const std::vector<Port>& inputs);
  void find_uses();
  void translate_call(size_t index);
  Wire leaf(const RecordedValue& value);
  const nn::NamedParameter* name_of(const Tensor& tensor) const;

  const Recording& recording_;
  const SaveOptions& options_;
  std::vector<Arranged> values_;
  std::vector<bool> is_used_;
  std::unordered_map<size_t, Rewrite> rewrites_;  // By call.
  std::unordered_map<const nn::NamedParameter*, Wire> weights_;
};

// A rule gives a call's results, which are then cast to their dtypes; or none, to leave it to its lowering.
using Translation = std::vector<Arranged>;
Translation translate_by_rule(Translator& t, const RecordedCall& call);
Translation translate_layer(Translator& t, const RecordedCall& call);
Translation translate_lowering(Translator& t, const RecordedCall& call);

std::optional<Rewrite> find_rewrite(const Recording& recording, ValueId result);

// The value of a constant with no axes that is the same at every probe.
std::optional<double> fixed_number(const RecordedValue& value);
Ints axes_in(int64_t mask, const Arranged& x = {});

}  // namespace glassine::onnx
