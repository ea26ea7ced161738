// Elementwise functions of one tensor.
#include <numbers>

#include "runtime/ops/family.h"

namespace glassine {
namespace ops {
namespace {

Specs numeric_like_input(const Call& call) {
  if (call.inputs[0].dtype == DType::bool_) call.reject_dtype(0, "integers or floats");
  return like_input(call);
}

template <Opcode opcode>
Values unary_primitive(const Lowering& l) {
  return {map(opcode, {l.operand(0)})};
}

constexpr Op kNeg{
    .name = "neg",
    .arguments = kInput,
    .infer = numeric_like_input,
    .lower = unary_primitive<Opcode::neg>,
    .gradient = [](Backward& b) { b.set(0, -b.grad()); },
    .takes = Takes::complex,
    .is_elementwise = true,
    .samples = kUnarySamples,
};

constexpr Op kAbs{
    .name = "abs",
    .arguments = kInput,
    .infer = numeric_like_input,
    .lower = unary_primitive<Opcode::abs>,
    .gradient = [](Backward& b) { b.set(0, b.grad() * sign(b.input(0))); },
    .saves = saved_input(0),
    .is_elementwise = true,
    .samples = kUnarySamples,
};

constexpr Op kSign{
    .name = "sign",
    .arguments = kInput,
    .infer = numeric_like_input,
    .lower = [](const Lowering& l) -> Values {
      const Value x = l.operand(0);
      return {select(0 < x, 1, select(x < 0, -1, x))};
    },
    .no_gradient = "it is piecewise constant",
    .is_elementwise = true,
    .samples = kUnarySamples,
};

constexpr Op kSquare{
    .name = "square",
    .arguments = kInput,
    .infer = numeric_like_input,
    .lower = [](const Lowering& l) -> Values {
      const Value x = l.operand(0);
      return {x * x};
    },
    .gradient = [](Backward& b) { b.set(0, b.grad() * (conj(b.input(0)) * 2)); },
    .saves = saved_input(0),
    .precision = Precision::full,
    .takes = Takes::complex,
    .is_elementwise = true,
    .samples = kUnarySamples,
};

constexpr Op kSqrt{
    .name = "sqrt",
    .arguments = kPositiveInput,
    .infer = real_like_input,
    .lower = unary_primitive<Opcode::sqrt>,
    .gradient = [](Backward& b) { b.set(0, b.grad() / (b.result() * 2)); },
    .saves = kSavedResult,
    .is_elementwise = true,
    .samples = kUnarySamples,
};

constexpr Op kRsqrt{
    .name = "rsqrt",
    .arguments = kPositiveInput,
    .infer = real_like_input,
    .lower = [](const Lowering& l) -> Values { return {1 / sqrt(l.operand(0))}; },
    .gradient = [](Backward& b) { b.set(0, b.grad() * -0.5 * square(b.result()) * b.result()); },
    .saves = kSavedResult,
    .precision = Precision::full,
    .is_elementwise = true,
    .samples = kUnarySamples,
};

constexpr Op kExp{
    .name = "exp",
    .arguments = kInput,
    .infer = real_like_input,
    .lower = unary_primitive<Opcode::exp>,
    .gradient = [](Backward& b) { b.set(0, b.grad() * conj(b.result())); },
    .saves = kSavedResult,
    .precision = Precision::full,
    .takes = Takes::complex,
    .is_elementwise = true,
    .samples = kUnarySamples,
};

constexpr Op kLog{
    .name = "log",
    .arguments = kPositiveInput,
    .infer = real_like_input,
    .lower = unary_primitive<Opcode::log>,
    .gradient = [](Backward& b) { b.set(0, b.grad() / b.input(0)); },
    .saves = saved_input(0),
    .precision = Precision::full,
    .is_elementwise = true,
    .samples = kUnarySamples,
};

constexpr Op kSin{
    .name = "sin",
    .arguments = kInput,
    .infer = real_like_input,
    .lower = unary_primitive<Opcode::sin>,
    .gradient = [](Backward& b) { b.set(0, b.grad() * cos(b.input(0))); },
    .saves = saved_input(0),
    .is_elementwise = true,
    .samples = kUnarySamples,
};

constexpr Op kCos{
    .name = "cos",
    .arguments = kInput,
    .infer = real_like_input,
    .lower = unary_primitive<Opcode::cos>,
    .gradient = [](Backward& b) { b.set(0, b.grad() * -sin(b.input(0))); },
    .saves = saved_input(0),
    .is_elementwise = true,
    .samples = kUnarySamples,
};

constexpr Op kTanh{
    .name = "tanh",
    .arguments = kInput,
    .infer = real_like_input,
    .lower = unary_primitive<Opcode::tanh>,
    .gradient = [](Backward& b) { b.set(0, b.grad() * (1 - square(b.result()))); },
    .saves = kSavedResult,
    .is_elementwise = true,
    .samples = kUnarySamples,
};

constexpr Op kErf{
    .name = "erf",
    .arguments = kInput,
    .infer = real_like_input,
    .lower = unary_primitive<Opcode::erf>,
    .gradient =
        [](Backward& b) { b.set(0, b.grad() * exp(-square(b.input(0))) * (2 * std::numbers::inv_sqrtpi)); },
    .saves = saved_input(0),
    .is_elementwise = true,
    .samples = kUnarySamples,
};

constexpr Op kSigmoid{
    .name = "sigmoid",
    .arguments = kInput,
    .infer = real_like_input,
    .lower = [](const Lowering& l) -> Values { return {1 / (1 + exp(-l.operand(0)))}; },
    .gradient = [](Backward& b) { b.set(0, b.grad() * b.result() * (1 - b.result())); },
    .saves = kSavedResult,
    .is_elementwise = true,
    .samples = kUnarySamples,
};

void relu_backward_gradient(Backward& b);

constexpr Op kReluBackward{
    .name = "relu_backward",
    .arguments = {{{"grad"}, {"result"}}},
    .infer = like_input,
    .lower = [](const Lowering& l) -> Values { return {select(l.operand(1) <= 0, 0, l.operand(0))}; },
    .gradient = relu_backward_gradient,
    .saves = saved_input(1),
    .is_elementwise = true,
    .samples = "- -; 5x37 5x37; 0x4 0x4",
};

void relu_backward_gradient(Backward& b) {
  if (b.needs(0)) b.set(0, call(kReluBackward, {b.grad(), b.input(1)}));
}

constexpr Op kRelu{
    .name = "relu",
    .arguments = kInput,
    .infer = numeric_like_input,
    .lower = [](const Lowering& l) -> Values {
      const Value x = l.operand(0);
      return {select(x < 0, 0, x)};
    },
    .gradient = [](Backward& b) { b.set(0, call(kReluBackward, {b.grad(), b.result()})); },
    .saves = kSavedResult,
    .is_elementwise = true,
    .samples = kUnarySamples,
};

}  // namespace

Family unary_family() {
  static constexpr std::array family{&kNeg, &kAbs, &kSign, &kSquare, &kSqrt,    &kRsqrt, &kExp,         &kLog,
                                     &kSin, &kCos, &kTanh, &kErf,    &kSigmoid, &kRelu,  &kReluBackward};
  return family;
}

}  // namespace ops

Tensor neg(const Tensor& input) { return ops::call(ops::kNeg, {input}); }
Tensor abs(const Tensor& input) {
  return is_complex(input.dtype()) ? hypot(real(input), imag(input)) : ops::call(ops::kAbs, {input});
}
Tensor sign(const Tensor& input) { return ops::call(ops::kSign, {input}); }
Tensor square(const Tensor& input) { return ops::call(ops::kSquare, {input}); }
Tensor sqrt(const Tensor& input) { return ops::call(ops::kSqrt, {input}); }
Tensor rsqrt(const Tensor& input) { return ops::call(ops::kRsqrt, {input}); }
Tensor exp(const Tensor& input) { return ops::call(ops::kExp, {input}); }
Tensor log(const Tensor& input) { return ops::call(ops::kLog, {input}); }
Tensor sin(const Tensor& input) { return ops::call(ops::kSin, {input}); }
Tensor cos(const Tensor& input) { return ops::call(ops::kCos, {input}); }
Tensor tanh(const Tensor& input) { return ops::call(ops::kTanh, {input}); }
Tensor erf(const Tensor& input) { return ops::call(ops::kErf, {input}); }
Tensor sigmoid(const Tensor& input) { return ops::call(ops::kSigmoid, {input}); }
Tensor relu(const Tensor& input) { return ops::call(ops::kRelu, {input}); }

}  // namespace glassine
