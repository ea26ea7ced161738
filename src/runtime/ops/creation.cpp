#include <cmath>

#include "runtime/ops/family.h"

namespace glassine {
namespace ops {
namespace {

constexpr Op kFull{
    .name = "full",
    .arguments = {{{"value"}}},
    .infer = [](const Call& c) -> Specs {
      if (!c.inputs[0].shape.empty()) c.reject_shape(0, "a number or a tensor with no axes");
      return from_attributes(c);
    },
    .lower = [](const Lowering& l) -> Values { return {l.values[0]}; },
    .gradient = [](Backward& b) { b.set(0, b.grad()); },
    .takes = Takes::anything,
    .samples = "-|float64 3 37; -|float32; -|float16 5; -|float64 0",
};

constexpr Op kArange{
    .name = "arange",
    .arguments = {{{"start"}, {"step"}}},
    .infer = from_attributes,
    .lower = [](const Lowering& l) -> Values {
      const DType dtype = is_floating(l.promoted_dtype()) ? DType::float64 : DType::int64;
      const Value index = cast(l.builder.iota(l.attributes[1]), dtype);
      return {cast(l.values[0], dtype) + index * cast(l.values[1], dtype)};
    },
    .no_gradient = "its arguments are plain numbers",
    .samples = "- -|float64 37; - -|float32 3; - -|float32 0",
};

Tensor filled(std::string_view op, const Shape& shape, const Tensor& value, DType dtype) {
  check_shape(op, "shape", shape);
  check_number_fits(op, "value", value, dtype);
  return call(kFull, {value}, with_shape(as_attribute(dtype), shape));
}

Tensor literal(int64_t value) {
  Tensor number = Operand(value).tensor();
  number.impl().is_literal = true;
  return number;
}

}  // namespace

Family creation_family() {
  static constexpr std::array family{&kFull, &kArange};
  return family;
}

}  // namespace ops

Tensor full(const Shape& shape, const Operand& value, std::optional<DType> dtype) {
  const TensorImpl& given = value.tensor().impl();
  return ops::filled("full", shape, value.tensor(),
                     dtype.value_or(given.is_number ? default_for(given.dtype) : given.dtype));
}

Tensor zeros(const Shape& shape, DType dtype) { return ops::filled("zeros", shape, ops::literal(0), dtype); }

Tensor ones(const Shape& shape, DType dtype) { return ops::filled("ones", shape, ops::literal(1), dtype); }

Tensor arange(const Operand& start, const Operand& end, const Operand& step, std::optional<DType> dtype) {
  bool is_real = false;
  // A long double holds every int64 and every double.
  const auto value_of = [&](std::string_view arg, const Tensor& tensor) -> long double {
    if (tensor.ndim() != 0) fail({"arange", arg, describe(tensor), "a number"});
    if (!is_floating(tensor.dtype())) return static_cast<long double>(tensor.item<int64_t>());
    is_real = true;
    const auto value = tensor.item<double>();
    if (!std::isfinite(value)) fail({"arange", arg, fmt::format("{}", value), "a finite number"});
    return value;
  };
  const long double first = value_of("start", start.tensor());
  const long double distance = value_of("end", end.tensor()) - first;
  const long double stride = value_of("step", step.tensor());
  if (stride == 0) fail({"arange", "step", "0", "a number other than 0"});
  // NumPy divides in double precision, and the count of a range of floats must agree with its.
  const long double steps =
      is_real ? static_cast<double>(distance) / static_cast<double>(stride) : distance / stride;
  const Shape shape{static_cast<int64_t>(std::clamp(std::ceil(steps), 0.0L, 0x1p62L))};
  check_shape("arange", "end", shape);
  const DType result = dtype.value_or(is_real ? DType::float32 : DType::int64);
  if (!is_real && shape[0] > 0) {
    ops::check_number_fits("arange", "start", start.tensor(), result);
    ops::check_number_fits("arange", "end",
                           Operand(static_cast<int64_t>(first + stride * (shape[0] - 1))).tensor(), result);
  }
  return ops::call(ops::kArange, {start.tensor(), step.tensor()},
                   ops::with_shape(ops::as_attribute(result), shape));
}

}  // namespace glassine
