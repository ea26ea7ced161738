// Builds an ONNX graph. Equal nodes and constants are made once, and unused ones are dropped at the end.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "runtime/onnx/export/recording.h"

namespace glassine::onnx {

// A value of the ONNX graph.
struct Wire {
  std::string name;
  DType dtype = DType::float32;
};

// A View at every probe.
struct MeasuredView {
  ViewKind kind;
  Measures attributes;
};

Measures shape_after(const MeasuredView& view, const Measures& shape);

// What ONNX's operators compute `dtype` in: they take few small integers, and our 16-bit floats are widened.
DType computed_in(DType dtype);

class Emitter {
 public:
  explicit Emitter(const Strings& probes) : probes_(probes) {}

  // Returns `wanted`, or a name like it that is still free.
  std::string claim(const std::string& wanted);

  // The result has the first input's dtype, unless one is given.
  Wire op(const std::string& type, const std::vector<Wire>& inputs, std::vector<Attribute> attributes = {},
          std::optional<DType> dtype = {});
  std::vector<Wire> op(const std::string& type, const std::vector<Wire>& inputs,
                       std::vector<Attribute> attributes, const std::vector<DType>& results);

  Wire weight(const std::string& name, const Tensor& tensor, bool is_trainable);
  Wire constant(const Tensor& tensor);
  Wire number(double value, DType dtype);
  Wire ints(const Ints& values) { return constant(tensor_of(values)); }
  bool is_one(const Wire& x) const;
  Wire cast(const Wire& x, DType dtype);
  Wire where(const Wire& condition, const Wire& a, const Wire& b) {
    return op("Where", {condition, a, b}, {}, a.dtype);
  }
  Wire test(const std::string& type, const std::vector<Wire>& inputs) {
    return op(type, inputs, {}, DType::bool_);
  }
  Wire reduce(const std::string& type, const Wire& x, const Ints& axes, bool keeps_axes = true);
  Wire transpose(const Wire& x, const Ints& axes);

  // Shapes (views.cpp).
  Wire reshape(const Wire& x, const Measures& from, const Measures& to);
  Wire expand(const Wire& x, const Measures& from, const Measures& to);
  Wire slice(const Wire& x, int64_t axis, const Measure& size, const Measure& first, const Measure& length,
             const Measure& step = 1);
  // `pads` holds the counts before each axis, and then those after.
  Wire pad(const Wire& x, const Measures& pads, const Wire& value);
  Wire view(const Wire& x, const Measures& shape, const MeasuredView& view);
  // `replacement` has the shape that the views lead to.
  Wire update(const Wire& base, const Measures& shape, std::span<const MeasuredView> views,
              const Wire& replacement);
  Wire range(const Measure& count);

  // Sizes (fit.cpp). One that varies is computed from the shapes that have been noted, by a formula that
  // holds at every probe. Where none does, the model is refused.
  void note_shape(const Wire& x, const Measures& shape);
  Wire sizes(const Measures& values);  // A list of int64.
  Wire size(const Measure& value);     // An int64 with no axes.
  Wire real(const std::vector<double>& values, double tolerance);

  // Gives the outputs their ports' names.
  Model finish(std::vector<Port> inputs, std::vector<Port> outputs, const std::vector<Wire>& results);

 private:
  struct NotedSize {
    Measure value;
    Wire owner;
    int64_t axis;
  };
  struct Term;

  std::vector<Term> products() const;
  std::vector<Term> quotients(size_t noted) const;
  std::vector<Term> minima(size_t noted, const Measure& wanted) const;
  Wire emit(const Term& term);
  Wire fitted(const Measure& value);
  [[noreturn]] void refuse_values(const std::vector<double>& values) const;

  const Strings& probes_;
  Model model_;
  std::unordered_set<std::string> names_;
  std::unordered_map<std::string, int64_t> counts_;
  std::unordered_map<std::string, std::vector<Wire>> made_;  // By what they were made of.
  std::unordered_map<std::string, Tensor> small_constants_;
  std::vector<NotedSize> noted_;
  std::vector<std::pair<Measure, Wire>> fitted_;
};

}  // namespace glassine::onnx
