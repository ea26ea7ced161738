#include "runtime/onnx/import/operator.h"

#include "runtime/tensor/tensor_impl.h"

namespace glassine::onnx {

template <class T>
std::vector<T> known_values(const Tensor& tensor) {
  tensor.impl().storage->wait_for_streams(Use::read);
  const auto read = [&]<class Stored>(Stored) {
    std::vector<T> values(tensor.numel());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      int64_t offset = 0;
      for (int64_t axis = tensor.ndim(), rest = i; axis-- > 0; rest /= tensor.shape()[axis])
        offset += rest % tensor.shape()[axis] * tensor.strides()[axis];
      values[i] = static_cast<T>(reinterpret_cast<const Stored*>(tensor.impl().data())[offset]);
    }
    return values;
  };
  if (tensor.dtype() == DType::bool_) return read(uint8_t{});
  if (tensor.dtype() == DType::int32) return read(int32_t{});
  if (tensor.dtype() == DType::int64) return read(int64_t{});
  if (tensor.dtype() == DType::float32 && std::is_floating_point_v<T>) return read(float{});
  if (tensor.dtype() == DType::float64 && std::is_floating_point_v<T>) return read(double{});
  return tensor.to_vector<T>();
}

template <class T>
std::vector<T> Invocation::values(size_t input) const {
  const Tensor& tensor = (*this)[input];
  return is_known[input] ? known_values<T>(tensor) : tensor.to_vector<T>();
}

template Ints known_values(const Tensor&);
template Ints Invocation::values(size_t) const;
template std::vector<double> Invocation::values(size_t) const;

const Tensor& Invocation::operator[](size_t i) const {
  if (!has(i)) reject(fmt::format("it lacks its input {}", i));
  return inputs[i];
}

int64_t Invocation::integer(std::string_view name, int64_t otherwise) const {
  const auto* value = find<int64_t>(name);
  return value ? *value : otherwise;
}

double Invocation::real(std::string_view name, double otherwise) const {
  const auto* value = find<float>(name);
  return value ? *value : otherwise;
}

size_t Invocation::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const auto* value = find<std::string>(name);
  if (!value) return 0;
  const auto* found = std::ranges::find(choices, *value);
  if (found == choices.end()) reject(fmt::format("Glassine lacks its {} '{}'", name, *value));
  return found - choices.begin();
}

Shape Invocation::list(std::string_view name, const Shape& otherwise) const {
  const auto* values = find<Ints>(name);
  return values ? Shape(values->begin(), values->end()) : otherwise;
}

Shape Invocation::ints(size_t input) const {
  constexpr int64_t kMost = 1 << 20;
  const Tensor& tensor = (*this)[input];
  if (!is_integer(tensor.dtype()) || tensor.ndim() > 1 || tensor.numel() > kMost)
    reject(fmt::format("its input {} is {}, and no list of integers", input, describe(tensor)));
  const Ints numbers = values<int64_t>(input);
  return {numbers.begin(), numbers.end()};
}

int64_t Invocation::axis(int64_t given, int64_t rank) const {
  return checked_axis(node.op, "axis", given, rank);
}

}  // namespace glassine::onnx
