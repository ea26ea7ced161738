// The language in which ops are lowered to primitives.
#pragma once

#include <span>

#include "runtime/graph/graph.h"

namespace glassine::graph {

class Builder;

struct Value {
  Builder* builder = nullptr;
  NodeId id = -1;

  // By value, because adding a node moves the others.
  Dims shape() const;
  DType dtype() const;
  int64_t rank() const;
};

using Values = SmallVector<Value, 4>;

class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}

  // Names the nodes that follow, and so the kernels that they end up in.
  void set_label(std::string_view label) { label_ = label; }
  void set_call(int32_t call) { call_ = call; }
  void begin_stretch() { ++stretch_; }
  Value add(Node node);
  const Node& node(Value value) const { return graph_.nodes[value.id]; }

  Value constant(double value, DType dtype);
  // Its elements hold anything until they are updated.
  Value blank(const Dims& shape, DType dtype);
  Value iota(Dim size);
  // A size as an int64 value. It reaches the kernel as an argument, so a new size compiles nothing.
  Value size(Dim size);
  // Gives `result`, or fails with `index` where `is_valid` is false.
  Value check(Value is_valid, Value index, Value result, const IndexCheck& words);

 private:
  Graph& graph_;
  std::string_view label_;
  int32_t call_ = -1, stretch_ = 0;
};

// A value, or a number that takes the dtype of the value beside it.
class Term {
 public:
  Term(Value value) : value_(value) {}
  Term(double number) : number_(number) {}
  Value beside(const Term& other) const;

 private:
  Value value_;
  double number_ = 0;
};

// Elementwise. Shapes broadcast; dtypes must agree.
Value map(kernel::Opcode opcode, Values arguments, int64_t immediate = 0);
Value binary(kernel::Opcode opcode, const Term& a, const Term& b);
Value cast(Value x, DType dtype);
// A fresh value of that shape.
Value expand(Value x, const Dims& shape);
Value select(Value condition, const Term& a, const Term& b);

inline Value operator+(const Term& a, const Term& b) { return binary(kernel::Opcode::add, a, b); }
inline Value operator-(const Term& a, const Term& b) { return binary(kernel::Opcode::sub, a, b); }
inline Value operator*(const Term& a, const Term& b) { return binary(kernel::Opcode::mul, a, b); }
inline Value operator/(const Term& a, const Term& b) { return binary(kernel::Opcode::div, a, b); }
inline Value operator<(const Term& a, const Term& b) { return binary(kernel::Opcode::less, a, b); }
inline Value operator<=(const Term& a, const Term& b) { return binary(kernel::Opcode::less_equal, a, b); }
inline Value operator&(Value a, Value b) { return binary(kernel::Opcode::bit_and, a, b); }
inline Value operator|(Value a, Value b) { return binary(kernel::Opcode::bit_or, a, b); }
inline Value operator>>(Value a, int bits) { return binary(kernel::Opcode::shift_right, a, bits); }
inline Value operator-(Value x) { return map(kernel::Opcode::neg, {x}); }
inline Value is_equal(const Term& a, const Term& b) { return binary(kernel::Opcode::equal, a, b); }
inline Value differs(const Term& a, const Term& b) { return binary(kernel::Opcode::not_equal, a, b); }
inline Value abs(Value x) { return map(kernel::Opcode::abs, {x}); }
inline Value floor(Value x) { return map(kernel::Opcode::floor, {x}); }
inline Value sqrt(Value x) { return map(kernel::Opcode::sqrt, {x}); }
inline Value exp(Value x) { return map(kernel::Opcode::exp, {x}); }
inline Value log(Value x) { return map(kernel::Opcode::log, {x}); }

Value view(Value x, const View& view);
inline Value reshape(Value x, const Dims& shape) { return view(x, {ViewKind::reshape, shape}); }
inline Value broadcast(Value x, const Dims& shape) { return view(x, {ViewKind::broadcast, shape}); }
Value transpose(Value x);  // The last two axes.
// Each element's index along `axis`, in a shape that broadcasts to `shape`.
Value positions(Builder& builder, const Dims& shape, int64_t axis);

Value reduce(kernel::StoreKind kind, Value x, uint32_t axes);
// Indices are int64 and in range. Off `axis`, the shape of `index` is no larger than the other's.
Value gather(Value source, Value index, int64_t axis);
// `kind` is scatter or scatter_add. Of two writes to one element, the later one stays.
Value scatter(kernel::StoreKind kind, Value base, Value index, Value value, int64_t axis);
// `base` with the elements that `views` lead to replaced. None of them may be a broadcast.
Value update(Value base, std::span<const View> views, Value replacement);
// Of rank 2 or more, with batch axes that broadcast. 16-bit floats give float32.
Value matmul(Value left, Value right);

struct ResultType {
  Dims shape;
  DType dtype;
};
Values call(const kernel::RoutineKind& routine, const Values& inputs, const Attributes& attributes,
            std::span<const ResultType> results);
inline Values call(const kernel::RoutineKind& routine, const Values& inputs, const Attributes& attributes,
                   std::initializer_list<ResultType> results) {
  return call(routine, inputs, attributes, std::span(results));
}

// Nothing where the shapes do not broadcast.
std::optional<Dims> broadcast_shapes(const Dims& a, const Dims& b);

}  // namespace glassine::graph
