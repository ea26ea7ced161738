// Elementwise operators, reductions and products.
#include <cmath>

#include "runtime/onnx/import/operator.h"
#include "runtime/tensor/promotion.h"

namespace glassine::onnx {
namespace {

using In = const Invocation&;

template <Tensor (*function)(const Tensor&)>
Tensors unary(In in) {
  return {function(in[0])};
}

template <Tensor (*function)(const Operand&, const Operand&)>
Tensors binary(In in) {
  return {function(in[0], in[1])};
}

template <Tensor (*function)(const Operand&, const Operand&)>
Tensors variadic(In in) {
  Tensor result = in[0];
  for (size_t i = 1; i < in.inputs.size(); ++i) result = function(result, in[i]);
  return {result};
}

Tensors power(In in) {
  // A number lets squares and cubes be products. A value that is still to be computed cannot be read.
  const bool is_number = in[1].ndim() == 0 && is_floating(in[0].dtype()) && in.is_known[1];
  return {cast(is_number ? pow(in[0], in.number<double>(1)) : pow(in[0], in[1]), in[0].dtype())};
}

Tensors clip(In in) {
  const auto bound = [&](size_t input, std::string_view attribute) {
    const auto* value = in.find<float>(attribute);
    return value ? Operand(double{*value}) : Operand(in.optional(input));
  };
  const Operand low = bound(1, "min"), high = bound(2, "max");
  return {low.tensor().defined() || high.tensor().defined() ? clamp(in[0], low, high) : in[0]};
}

Tensors is_infinite(In in) {
  return {logical_or(logical_and(equal(in[0], HUGE_VAL), in.flag("detect_positive", true)),
                     logical_and(equal(in[0], -HUGE_VAL), in.flag("detect_negative", true)))};
}

using Reduce = Tensor (*)(const Tensor&, const Axes&, bool);

template <Reduce function>
Tensors reduction(In in) {
  const Axes axes = in.ints(1, "axes");
  // Over a new axis, since some reductions also square or take a logarithm.
  if (axes.empty() && in.flag("noop_with_empty_axes"))
    return {cast(function(unsqueeze(in[0], 0), {0}, false), in[0].dtype())};
  return {cast(function(in[0], axes, in.flag("keepdims", true)), in[0].dtype())};
}

// The extreme of nothing is the value that any other would beat.
template <bool is_largest>
Tensor extreme(const Tensor& x, const Axes& axes, bool keeps) {
  if (x.numel() > 0) return is_largest ? amax(x, axes, keeps) : amin(x, axes, keeps);
  const Shape shape = sum(x, axes, keeps).shape();
  if (is_floating(x.dtype())) return full(shape, is_largest ? -HUGE_VAL : HUGE_VAL, x.dtype());
  if (x.dtype() == DType::bool_) return full(shape, !is_largest);
  const int64_t lowest = is_signed_integer(x.dtype()) ? INT64_MIN >> (64 - 8 * item_size(x.dtype())) : 0;
  return is_largest ? full(shape, lowest, x.dtype()) : bitwise_not(full(shape, lowest, x.dtype()));
}

Tensor sum_of_magnitudes(const Tensor& x, const Axes& axes, bool keeps) { return sum(abs(x), axes, keeps); }
Tensor sum_of_squares(const Tensor& x, const Axes& axes, bool keeps) { return sum(square(x), axes, keeps); }
Tensor length(const Tensor& x, const Axes& axes, bool keeps) { return vector_norm(x, 2, axes, keeps); }
Tensor log_of_sum(const Tensor& x, const Axes& axes, bool keeps) { return log(sum(x, axes, keeps)); }

template <Tensor (*function)(const Tensor&, std::optional<int64_t>, bool)>
Tensors position(In in) {
  const int64_t axis = in.axis_or(0);
  const bool keeps = in.flag("keepdims", true);
  if (!in.flag("select_last_index")) return {function(in[0], axis, keeps)};
  return {in[0].dim(axis) - 1 - function(slice(in[0], axis, {}, {}, -1), axis, keeps)};
}

Tensors running_sum(In in) {
  const Shape axes = in.ints(1);
  in.require(axes.size() == 1, "it needs one axis");
  const int64_t axis = in.axis(axes[0], in[0].ndim());
  const auto directed = [&](const Tensor& x) { return in.flag("reverse") ? slice(x, axis, {}, {}, -1) : x; };
  Tensor x = directed(in[0]);
  if (in.flag("exclusive") && x.numel() > 0)
    x = concat({zeros(slice(x, axis, 0, 1).shape(), x.dtype()), slice(x, axis, 0, -1)}, axis);
  return {directed(cast(cumsum(x, axis), x.dtype()))};
}

Tensors top(In in) {
  const Shape k = in.has(1) ? in.ints(1) : Shape{in.required<int64_t>("k")};
  in.require(k.size() == 1, "it needs one count");
  const Extremes best = topk(in[0], k[0], in.axis_or(-1), in.flag("largest", true));
  return {best.values, best.indices};
}

// Before opset 13 these span all the axes from theirs on.
template <Tensor (*function)(const Tensor&, int64_t)>
Tensors normalized_exponential(In in) {
  if (in.opset >= 13) return {function(in[0], in.axis_or(-1))};
  return {reshape(function(flatten(in[0], in.axis_or(1)), -1), in[0].shape())};
}

Tensors gemm(In in) {
  const Tensor a = in.flag("transA") ? swapaxes(in[0], -2, -1) : in[0];
  const Tensor weight = in.flag("transB") ? in[1] : swapaxes(in[1], 0, 1);
  const double alpha = in.real("alpha", 1), beta = in.real("beta", 1);
  if (alpha == 1 && beta == 1 && (!in.has(2) || in[2].shape() == Shape{weight.dim(0)}))
    return {dense(a, weight, in.optional(2))};
  const Tensor product = dense(a, weight) * alpha;
  return {cast(in.has(2) && beta != 0 ? product + in[2] * beta : product, a.dtype())};
}

Tensor unit_ramp(const Tensor& x, double alpha, double beta) { return hardtanh(x * alpha + beta, 0, 1); }

DType drawn_dtype(In in) {
  return in.find<int64_t>("dtype") ? dtype_of_code(in.integer("dtype", 0))
         : in.has(0)               ? in[0].dtype()
                                   : DType::float32;
}
Shape drawn_shape(In in) { return in.has(0) ? in[0].shape() : in.list("shape"); }

Tensors uniform(In in) {
  const double low = in.real("low", 0);
  return {rand(drawn_shape(in), drawn_dtype(in)) * (in.real("high", 1) - low) + low};
}

Tensors normal(In in) {
  return {randn(drawn_shape(in), drawn_dtype(in)) * in.real("scale", 1) + in.real("mean", 0)};
}

// A scale or a zero point, which holds one value or one per position of the axis.
Tensor along_axis(In in, size_t input) {
  if (in[input].numel() == 1) return reshape(in[input], {});
  Shape shape(in[0].ndim(), 1);
  shape[in.axis_or(1)] = -1;
  return reshape(in[input], shape);
}

Tensors quantize(In in) {
  const DType dtype = in.has(2) ? in[2].dtype() : DType::uint8;
  in.require(is_integer(dtype) && item_size(dtype) <= 2, "Glassine quantises only to 8 or 16 bits");
  const double count = std::ldexp(1, 8 * static_cast<int>(item_size(dtype)));
  const double lowest = is_signed_integer(dtype) ? -count / 2 : 0;
  Tensor steps = round(cast(in[0], DType::float32) / along_axis(in, 1));
  if (in.has(2)) steps = steps + along_axis(in, 2);
  return {cast(clamp(steps, lowest, lowest + count - 1), dtype)};
}

Tensors dequantize(In in) {
  const Tensor steps = cast(in[0], DType::float32);
  return {cast((in.has(2) ? steps - along_axis(in, 2) : steps) * along_axis(in, 1), in[1].dtype())};
}

constexpr std::string_view kReduction = "axes keepdims noop_with_empty_axes";
constexpr std::string_view kPosition = "axis keepdims select_last_index";

constexpr Operator kMathOperators[] = {
    {"Abs", "", unary<abs>},
    {"Acos", "", unary<acos>},
    {"Acosh", "", unary<acosh>},
    {"Add", "", binary<add>},
    {"And", "", binary<logical_and>},
    {"ArgMax", kPosition, position<argmax>},
    {"ArgMin", kPosition, position<argmin>},
    {"Asin", "", unary<asin>},
    {"Asinh", "", unary<asinh>},
    {"Atan", "", unary<atan>},
    {"Atanh", "", unary<atanh>},
    {"BitShift", "direction",
     [](In in) -> Tensors {
       const bool is_left = in.choice("direction", {"LEFT", "RIGHT"}) == 0;
       return {(is_left ? bitwise_left_shift : bitwise_right_shift)(in[0], in[1])};
     }},
    {"BitwiseAnd", "", binary<bitwise_and>},
    {"BitwiseNot", "", unary<bitwise_not>},
    {"BitwiseOr", "", binary<bitwise_or>},
    {"BitwiseXor", "", binary<bitwise_xor>},
    // `saturate` and `round_mode` concern only 8-bit floats.
    {"Cast", "to saturate round_mode",
     [](In in) -> Tensors { return {cast(in[0], dtype_of_code(in.required<int64_t>("to")))}; }},
    {"CastLike", "saturate round_mode", [](In in) -> Tensors { return {cast(in[0], in[1].dtype())}; }},
    {"Ceil", "", unary<ceil>},
    {"Celu", "alpha",
     [](In in) -> Tensors { return {elu(in[0] / in.real("alpha", 1)) * in.real("alpha", 1)}; }},
    {"Clip", "min max", clip},
    {"Cos", "", unary<cos>},
    {"Cosh", "", unary<cosh>},
    {"CumSum", "exclusive reverse", running_sum},
    {"DequantizeLinear", "axis", dequantize},
    {"Div", "",
     [](In in) -> Tensors {
       return {is_floating(in[0].dtype()) ? in[0] / in[1] : trunc_divide(in[0], in[1])};
     }},
    {"Einsum", "equation",
     [](In in) -> Tensors {
       return {cast(einsum(in.required<std::string>("equation"), in.inputs), in[0].dtype())};
     }},
    {"Elu", "alpha", [](In in) -> Tensors { return {elu(in[0], in.real("alpha", 1))}; }},
    {"Equal", "", binary<equal>},
    {"Erf", "", unary<erf>},
    {"Exp", "", unary<exp>},
    {"Floor", "", unary<floor>},
    {"Gelu", "approximate",
     [](In in) -> Tensors { return {gelu(in[0], in.choice("approximate", {"none", "tanh"}) == 1)}; }},
    {"Gemm", "alpha beta transA transB", gemm},
    {"Greater", "", binary<greater>},
    {"GreaterOrEqual", "", binary<greater_equal>},
    {"HardSigmoid", "alpha beta",
     [](In in) -> Tensors { return {unit_ramp(in[0], in.real("alpha", 0.2), in.real("beta", 0.5))}; }},
    {"HardSwish", "", unary<hardswish>},
    {"IsInf", "detect_negative detect_positive", is_infinite},
    {"IsNaN", "", unary<isnan>},
    {"LeakyRelu", "alpha", [](In in) -> Tensors { return {leaky_relu(in[0], in.real("alpha", 0.01))}; }},
    {"Less", "", binary<less>},
    {"LessOrEqual", "", binary<less_equal>},
    {"Log", "", unary<log>},
    {"LogSoftmax", "axis", normalized_exponential<log_softmax>},
    {"MatMul", "", [](In in) -> Tensors { return {matmul(in[0], in[1])}; }},
    {"Max", "", variadic<maximum>},
    {"Mean", "", [](In in) -> Tensors { return {variadic<add>(in)[0] / std::ssize(in.inputs)}; }},
    {"Min", "", variadic<minimum>},
    {"Mish", "", unary<mish>},
    {"Mod", "fmod", [](In in) { return in.flag("fmod") ? binary<fmod>(in) : binary<remainder>(in); }},
    {"Mul", "", binary<mul>},
    {"Neg", "", unary<neg>},
    {"Not", "", unary<logical_not>},
    {"Or", "", binary<logical_or>},
    {"PRelu", "", [](In in) -> Tensors { return {where(less(in[0], 0), in[0] * in[1], in[0])}; }},
    {"Pow", "", power},
    {"QuantizeLinear", "axis saturate", quantize},
    {"RandomNormal", "dtype mean scale shape", normal},
    {"RandomNormalLike", "dtype mean scale", normal},
    {"RandomUniform", "dtype high low shape", uniform},
    {"RandomUniformLike", "dtype high low", uniform},
    {"Reciprocal", "", unary<reciprocal>},
    {"ReduceL1", kReduction, reduction<sum_of_magnitudes>},
    {"ReduceL2", kReduction, reduction<length>},
    {"ReduceLogSum", kReduction, reduction<log_of_sum>},
    {"ReduceLogSumExp", kReduction, reduction<logsumexp>},
    {"ReduceMax", kReduction, reduction<extreme<true>>},
    {"ReduceMean", kReduction, reduction<mean>},
    {"ReduceMin", kReduction, reduction<extreme<false>>},
    {"ReduceProd", kReduction, reduction<prod>},
    {"ReduceSum", kReduction, reduction<sum>},
    {"ReduceSumSquare", kReduction, reduction<sum_of_squares>},
    {"Relu", "", unary<relu>},
    {"Round", "", unary<round>},
    {"Selu", "alpha gamma",
     [](In in) -> Tensors {
       return {elu(in[0], in.real("alpha", 1.6732631921768188)) * in.real("gamma", 1.0507010221481323)};
     }},
    {"Sigmoid", "", unary<sigmoid>},
    {"Sign", "", unary<sign>},
    {"Sin", "", unary<sin>},
    {"Sinh", "", unary<sinh>},
    {"Softmax", "axis", normalized_exponential<softmax>},
    {"Softplus", "", [](In in) -> Tensors { return {softplus(in[0], 1, HUGE_VAL)}; }},
    {"Softsign", "", [](In in) -> Tensors { return {in[0] / (abs(in[0]) + 1)}; }},
    {"Sqrt", "", unary<sqrt>},
    {"Sub", "", binary<sub>},
    {"Sum", "", variadic<add>},
    {"Swish", "alpha", [](In in) -> Tensors { return {in[0] * sigmoid(in[0] * in.real("alpha", 1))}; }},
    {"Tan", "", unary<tan>},
    {"Tanh", "", unary<tanh>},
    {"ThresholdedRelu", "alpha",
     [](In in) -> Tensors { return {where(greater(in[0], in.real("alpha", 1)), in[0], 0)}; }},
    {"TopK", "axis k largest sorted", top},
    {"Where", "", [](In in) -> Tensors { return {where(in[0], in[1], in[2])}; }},
    {"Xor", "", binary<logical_xor>},
};

}  // namespace

Operators math_operators() { return kMathOperators; }

}  // namespace glassine::onnx
