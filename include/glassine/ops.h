// Operations on tensors. Bad arguments throw glassine::Error.
#pragma once

#include <optional>

#include "glassine/tensor.h"

namespace glassine {

// Creation. Without a dtype, bools give bool, integers int64 and floats float32.
Tensor full(const Shape& shape, const Operand& value, std::optional<DType> dtype = {});
Tensor zeros(const Shape& shape, DType dtype = DType::float32);
Tensor ones(const Shape& shape, DType dtype = DType::float32);
Tensor arange(const Operand& start, const Operand& end, const Operand& step = 1,
              std::optional<DType> dtype = {});

// Copies.
Tensor clone(const Tensor& input);
// These two return `input` itself where it already fits.
Tensor contiguous(const Tensor& input);
Tensor cast(const Tensor& input, DType dtype);

// Elementwise, with NumPy's broadcasting. Real-valued functions give float32 for integers.
Tensor neg(const Tensor& input);
Tensor abs(const Tensor& input);
Tensor sign(const Tensor& input);
Tensor sqrt(const Tensor& input);
Tensor rsqrt(const Tensor& input);
Tensor exp(const Tensor& input);
Tensor log(const Tensor& input);
Tensor sin(const Tensor& input);
Tensor cos(const Tensor& input);
Tensor tanh(const Tensor& input);
Tensor erf(const Tensor& input);
Tensor sigmoid(const Tensor& input);
Tensor relu(const Tensor& input);
Tensor square(const Tensor& input);

Tensor add(const Operand& input, const Operand& other);
Tensor sub(const Operand& input, const Operand& other);
Tensor mul(const Operand& input, const Operand& other);
Tensor div(const Operand& input, const Operand& other);
Tensor pow(const Operand& input, const Operand& exponent);
Tensor maximum(const Operand& input, const Operand& other);
Tensor minimum(const Operand& input, const Operand& other);

Tensor equal(const Operand& input, const Operand& other);
Tensor not_equal(const Operand& input, const Operand& other);
Tensor less(const Operand& input, const Operand& other);
Tensor less_equal(const Operand& input, const Operand& other);
Tensor greater(const Operand& input, const Operand& other);
Tensor greater_equal(const Operand& input, const Operand& other);
Tensor logical_and(const Operand& input, const Operand& other);
Tensor logical_or(const Operand& input, const Operand& other);
Tensor logical_not(const Tensor& input);
Tensor where(const Tensor& condition, const Operand& input, const Operand& other);

inline Tensor operator-(const Tensor& input) { return neg(input); }
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return div(a, b); }

// In place. `other` broadcasts to `input`, whose dtype stays; every view of its memory sees the change.
void assign(const Tensor& input, const Operand& other);
void add_(const Tensor& input, const Operand& other);
void sub_(const Tensor& input, const Operand& other);
void mul_(const Tensor& input, const Operand& other);
void div_(const Tensor& input, const Operand& other);
void pow_(const Tensor& input, const Operand& other);

// Reductions, over all axes unless some are named. Sums of integers and bools are 64-bit integers.
Tensor sum(const Tensor& input, const Axes& axes = {}, bool keepdims = false);
Tensor mean(const Tensor& input, const Axes& axes = {}, bool keepdims = false);
Tensor amax(const Tensor& input, const Axes& axes = {}, bool keepdims = false);
Tensor amin(const Tensor& input, const Axes& axes = {}, bool keepdims = false);
// The first position of the extreme; without an axis, in the flattened tensor.
Tensor argmax(const Tensor& input, std::optional<int64_t> axis = {}, bool keepdims = false);
Tensor argmin(const Tensor& input, std::optional<int64_t> axis = {}, bool keepdims = false);

struct Extremes {
  Tensor values, indices;
};
// The extremes along an axis with their first positions, which alone receive the gradient.
Extremes max(const Tensor& input, int64_t axis, bool keepdims = false);
Extremes min(const Tensor& input, int64_t axis, bool keepdims = false);

// Views, which share the input's memory. reshape and flatten copy where strides cannot express the result.
Tensor reshape(const Tensor& input, const Shape& shape);  // One size may be -1.
Tensor flatten(const Tensor& input, int64_t start_axis = 0, int64_t end_axis = -1);
Tensor squeeze(const Tensor& input, const Axes& axes = {});
Tensor unsqueeze(const Tensor& input, int64_t axis);
Tensor permute(const Tensor& input, const Axes& axes);
Tensor swapaxes(const Tensor& input, int64_t axis0, int64_t axis1);
Tensor broadcast_to(const Tensor& input, const Shape& shape);  // -1 keeps a size.
// Python's start:stop:step along one axis.
Tensor slice(const Tensor& input, int64_t axis, std::optional<int64_t> start, std::optional<int64_t> stop,
             int64_t step = 1);
Tensor select(const Tensor& input, int64_t axis, int64_t index);

// numpy.take and numpy.take_along_axis. Negative indices count from the end.
Tensor gather(const Tensor& input, const Tensor& indices, int64_t axis);
Tensor gather_elements(const Tensor& input, int64_t axis, const Tensor& indices);

// numpy.matmul: vectors, matrices and broadcast batches of them.
Tensor matmul(const Tensor& input, const Tensor& other);
// input * transpose(weight) + bias, for a weight of shape [out, in].
Tensor dense(const Tensor& input, const Tensor& weight, const Tensor& bias = {});

Tensor softmax(const Tensor& input, int64_t axis = -1);
Tensor log_softmax(const Tensor& input, int64_t axis = -1);

enum class Reduction : uint8_t { none, mean, sum };

struct CrossEntropyOptions {
  Tensor weight;  // One per class.
  int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;
};

// `input` holds logits, [classes] or [batch, classes, ...]. `target` holds class numbers and lacks the
// class axis, or holds probabilities in the shape of `input`.
Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyOptions& options = {});

}  // namespace glassine
