// ONNX's operators, each as a function over ours.
#pragma once

#include "base/fail.h"
#include "glassine/functional.h"
#include "runtime/onnx/model.h"

namespace glassine::onnx {

// A node with the values of its inputs. Whatever the file lacks or mistypes is an error.
struct Invocation {
  const Node& node;
  int64_t opset;
  const Tensors& inputs;
  const std::vector<bool>& is_known;  // Whether each follows from shapes and constants, and so can be read.

  bool has(size_t i) const { return i < inputs.size() && inputs[i].defined(); }
  const Tensor& operator[](size_t i) const;
  Tensor optional(size_t i) const { return has(i) ? inputs[i] : Tensor(); }
  bool wants(size_t output) const { return output < node.outputs.size() && !node.outputs[output].empty(); }

  template <class T>
  const T* find(std::string_view name) const {
    const auto found = std::ranges::find(node.attributes, name, &Attribute::name);
    if (found == node.attributes.end()) return nullptr;
    const T* value = std::get_if<T>(&found->value);
    if (!value) reject(fmt::format("its attribute '{}' has the wrong type", name));
    return value;
  }
  template <class T>
  const T& required(std::string_view name) const {
    const T* value = find<T>(name);
    if (!value) reject(fmt::format("it lacks the attribute '{}'", name));
    return *value;
  }
  int64_t integer(std::string_view name, int64_t otherwise) const;
  bool flag(std::string_view name, bool otherwise = false) const { return integer(name, otherwise) != 0; }
  double real(std::string_view name, double otherwise) const;
  // The position among `choices` of a string, which by default is the first.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  Shape list(std::string_view name, const Shape& otherwise = {}) const;
  // The values of an input, as int64_t or double. That ends a fused graph, unless the input is known.
  template <class T>
  std::vector<T> values(size_t input) const;
  template <class T>
  T number(size_t input) const {
    require((*this)[input].numel() == 1, "one of its inputs has several values where it takes one");
    return values<T>(input)[0];
  }
  Shape ints(size_t input) const;
  // Newer opsets take as an input what older ones have as an attribute.
  Shape ints(size_t input, std::string_view attribute) const {
    return has(input) ? ints(input) : list(attribute);
  }
  // An axis of `rank`, counted from the start.
  int64_t axis(int64_t given, int64_t rank) const;
  // The attribute "axis", as one of the first input's.
  int64_t axis_or(int64_t otherwise) const { return axis(integer("axis", otherwise), (*this)[0].ndim()); }

  [[noreturn]] void reject(const std::string& why) const { fail(ErrorKind::value, why); }
  void require(bool holds, const char* why) const {
    if (!holds) reject(why);
  }
};

struct Operator {
  std::string_view name;
  std::string_view attributes;  // Those that it honours, split by spaces. A file with another is refused.
  Tensors (*run)(const Invocation&);
};

using Operators = std::span<const Operator>;
Operators math_operators();
Operators shape_operators();
Operators layer_operators();

// The elements of a tensor that is not pending. No trace sees this read, as it would Tensor::to_vector.
template <class T>
std::vector<T> known_values(const Tensor& tensor);

// Whether a tensor is a short list of integers or bools, as sizes are.
bool is_like_sizes(const Tensor& tensor);
// The result of arithmetic on such tensors, worked out at once so that a later reshape need not wait for a
// graph; or nothing, where the operator or the arguments are others.
Tensor fold_sizes(const Invocation& call);

}  // namespace glassine::onnx
