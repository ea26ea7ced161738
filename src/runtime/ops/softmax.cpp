// The attribute is the axis.
#include "runtime/ops/family.h"

namespace glassine {
namespace ops {
namespace {

uint32_t axis_bit(const Lowering& l) { return 1U << l.attribute(0); }

// With the largest value at 0, so that exp cannot overflow.
Value shifted(const Lowering& l) {
  const Value x = l.operand(0);
  return x - reduce(StoreKind::max, x, axis_bit(l));
}

constexpr std::string_view kSoftmaxSamples = "37|0; 5x37|1; 5x37|0; 3x4x5|1; 0x4|1; 4x0|1";

constexpr Op kSoftmax{
    .name = "softmax",
    .arguments = kInput,
    .infer = real_like_input,
    .lower = [](const Lowering& l) -> Values {
      const Value power = exp(shifted(l));
      return {power / reduce(StoreKind::sum, power, axis_bit(l))};
    },
    .gradient =
        [](Backward& b) {
          const Tensor weighted = b.grad() * b.result();
          b.set(0, weighted - b.result() * sum(weighted, {b.attribute(0)}, true));
        },
    .saves = kSavedResult,
    .precision = Precision::full,
    .samples = kSoftmaxSamples,
};

constexpr Op kLogSoftmax{
    .name = "log_softmax",
    .arguments = kInput,
    .infer = real_like_input,
    .lower = [](const Lowering& l) -> Values {
      const Value x = shifted(l);
      return {x - log(reduce(StoreKind::sum, exp(x), axis_bit(l)))};
    },
    .gradient =
        [](Backward& b) { b.set(0, b.grad() - exp(b.result()) * sum(b.grad(), {b.attribute(0)}, true)); },
    .saves = kSavedResult,
    .precision = Precision::full,
    .samples = kSoftmaxSamples,
};

}  // namespace

Family softmax_family() {
  static constexpr std::array family{&kSoftmax, &kLogSoftmax};
  return family;
}

}  // namespace ops

Tensor softmax(const Tensor& input, int64_t axis) {
  return ops::call(ops::kSoftmax, {input}, {checked_axis("softmax", "axis", axis, input.ndim())});
}

Tensor log_softmax(const Tensor& input, int64_t axis) {
  return ops::call(ops::kLogSoftmax, {input}, {checked_axis("log_softmax", "axis", axis, input.ndim())});
}

}  // namespace glassine
