// A function's op calls, recorded at one or more sets of input sizes: the probes.
#pragma once

#include "runtime/onnx/model.h"
#include "runtime/ops/op.h"

namespace glassine::onnx {

// An integer as each probe saw it. Two are equal if they are at every probe.
class Measure {
 public:
  Measure(int64_t value = 0) : values_{value} {}
  template <class At>
  static Measure over(size_t probes, const At& at) {
    Measure result(at(size_t{0}));
    for (size_t probe = 1; probe < probes; ++probe) result.values_.push_back(at(probe));
    if (std::ranges::count(result.values_, result.values_[0]) == std::ssize(result.values_))
      result.values_.resize(1);
    return result;
  }

  bool is_fixed() const { return values_.size() == 1; }
  size_t probes() const { return values_.size(); }
  int64_t at(size_t probe) const { return values_[is_fixed() ? 0 : probe]; }
  size_t distinct_values() const;
  // For what ONNX takes only as an attribute. One that varies is an error.
  int64_t fixed() const;

  template <class Function>
  Measure with(const Measure& other, const Function& function) const {
    return over(std::max(probes(), other.probes()), [&](size_t p) { return function(at(p), other.at(p)); });
  }
  friend bool operator==(const Measure&, const Measure&) = default;

 private:
  SmallVector<int64_t, 1> values_;
};

// They wrap, since the products that a fit tries may be huge.
Measure operator+(const Measure& a, const Measure& b);
Measure operator-(const Measure& a, const Measure& b);
Measure operator*(const Measure& a, const Measure& b);

using Measures = std::vector<Measure>;
Measure product(const Measures& sizes);

using ValueId = int32_t;

struct RecordedValue {
  DType dtype;
  Measures shape;
  bool is_number = false;
  int32_t argument = -1;  // Its place among the function's inputs,
  int32_t producer = -1;  // or among the calls,
  Tensors constants;      // or else what it held at each probe; only one if that never changed.
  bool is_state = false;  // It outlives the call, and the function writes to it.

  const Tensor& constant(size_t probe) const { return constants[constants.size() == 1 ? 0 : probe]; }
};

struct RecordedCall {
  const Op* op;
  std::vector<ValueId> inputs;
  Measures attributes;
  std::vector<ValueId> results;
};

// It has no clones, which mean nothing in a pure graph.
struct Recording {
  std::vector<RecordedValue> values;
  std::vector<RecordedCall> calls;
  std::vector<ValueId> outputs;
  Strings probes;  // "batch=3, length=8".
};

// One probe. Nothing runs, and the inputs take no memory.
Recording record(const Function& function, const std::vector<Port>& inputs, const std::vector<Shape>& shapes);

// Requires the same computing ops in the same order, whatever the views between them.
void require_same_work(const Recording& a, const Recording& b);

struct Probe {
  Recording recording;
  // At a size of 1, or at the largest that works, views come and go in ways that no other size shares.
  bool is_at_edge = false;
};
Recording merge(const std::vector<Probe>& probes);

bool have_equal_content(const Tensor& a, const Tensor& b);

// What ONNX cannot express.
[[noreturn]] void refuse(const std::string& why);

}  // namespace glassine::onnx
