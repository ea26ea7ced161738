// Weights kept as 8-bit or 4-bit integers.
#include "runtime/kernel/quantized_product.h"
#include "runtime/ops/compose.h"

namespace glassine {
namespace ops {
namespace {

// Up to here, reading the integers again for each row of the input beats storing the weight in floats.
constexpr int64_t kMostStreamedRows = 6;

// One half of each byte as int8. The attribute is 0 for the low half and 1 for the high.
constexpr Op kNibble{
    .name = "nibble",
    .arguments = {{{"input", Domain::index}}},
    .infer = [](const Call& c) -> Specs { return {{c.inputs[0].shape, DType::int8}}; },
    .lower = [](const Lowering& l) -> Values {
      const Value byte = cast(l.values[0], DType::int8);
      return {(l.attribute(0) == 0 ? binary(Opcode::shift_left, byte, 4) : byte) >> 4};
    },
    .no_gradient = "it gives integers",
    .takes = Takes::anything,
    .samples = "5x37|0; 5x37|1; 0|0",
};

Tensor unpacked(const Tensor& bytes) {
  return flatten(stack({call(kNibble, {bytes}, {0}), call(kNibble, {bytes}, {1})}, -1), -2, -1);
}

// It takes the routine's inputs and attribute.
constexpr Op kQuantizedProduct{
    .name = "quantized_product",
    .arguments = {{{"x"}, {"weight", Domain::index}}},
    .infer = [](const Call& c) -> Specs {
      const Dims& x = c.inputs[0].shape;
      return {{{x[0], x[1], c.inputs[1].shape[2] * c.attributes[0]}, as_floating(c.inputs[0].dtype)}};
    },
    .lower =
        [](const Lowering& l) {
          const Value x = l.operand(0), weight = l.values[1];
          const Value bytes = weight.dtype() == DType::qint4x2 ? weight : cast(weight, DType::int8);
          return graph::call(kernel::kQuantizedProduct, {x, bytes}, l.attributes,
                             {{l.results[0].shape, x.dtype()}});
        },
    .gradient =
        [](Backward& b) {
          const Tensor integers = b.attribute(0) == 2 ? unpacked(b.input(1)) : b.input(1);
          b.set(0, matmul(b.grad(), swapaxes(cast(integers, b.grad().dtype()), 1, 2)));
        },
    .saves = saved_input(1),
    .takes = Takes::anything,
    .products = over_last_axis,
    .samples = "2x3x9 2x9x70|1; 2x1x9 2x9x70|2; 1x1x2 1x2x1100|2; 1x2x0 1x0x3|1",
};

void check_weight(std::string_view op, const QuantizedWeight& weight) {
  const Tensor& values = weight.values;
  if (values.ndim() != 2 || (values.dtype() != DType::int8 && values.dtype() != DType::qint4x2)) {
    fail({op, "weight", describe(values), "a matrix of int8 or qint4x2", ErrorKind::type});
  }
  const int64_t columns = values.dim(1) * (values.dtype() == DType::qint4x2 ? 2 : 1);
  const Tensor& scale = weight.scale;
  require_floats(op, "scale", scale);
  if (scale.ndim() != 2 || scale.dim(1) != columns || scale.dim(0) == 0 ||
      values.dim(0) % scale.dim(0) != 0) {
    fail({op, "scale", describe(scale),
          fmt::format("[groups, {}], for groups that divide {} rows", columns, values.dim(0))});
  }
  if (weight.offset.defined() && weight.offset.shape() != scale.shape())
    fail({op, "offset", describe(weight.offset), "the scale's shape"});
}

Tensor by_group(const QuantizedWeight& weight) {
  const int64_t groups = weight.scale.dim(0);
  return reshape(weight.values, {groups, weight.values.dim(0) / groups, weight.values.dim(1)});
}

// The columns in floats: all of int8, and of qint4x2 the even ones and the odd ones, which go apart so that
// each is read in whole vectors.
Tensors restored_columns(const QuantizedWeight& weight, DType dtype) {
  const Tensor bytes = by_group(weight);
  const int64_t parts = bytes.dtype() == DType::qint4x2 ? 2 : 1;
  Tensors results;
  for (int64_t part = 0; part < parts; ++part) {
    const auto own = [&](const Tensor& table) {
      return unsqueeze(contiguous(cast(slice(table, 1, part, {}, parts), dtype)), 1);
    };
    const Tensor integers = cast(parts == 2 ? call(kNibble, {bytes}, {part}) : bytes, dtype);
    results.push_back(flatten(
        (weight.offset.defined() ? integers - own(weight.offset) : integers) * own(weight.scale), 0, 1));
  }
  return results;
}

Tensor interleaved(const Tensors& parts) {
  return parts.size() == 1 ? parts[0] : flatten(stack(parts, -1), -2, -1);
}

Tensor restored_product(const Tensor& rows, const QuantizedWeight& weight) {
  Tensors parts = restored_columns(weight, rows.dtype());
  for (Tensor& part : parts) part = matmul(rows, part);
  return interleaved(parts);
}

// The scale and the offset are applied to each group's sums.
Tensor streamed_product(const Tensor& rows, const QuantizedWeight& weight) {
  const Tensor bytes = by_group(weight);
  const Tensor x = swapaxes(reshape(rows, {rows.dim(0), bytes.dim(0), bytes.dim(1)}), 0, 1);
  const auto per_group = [&](const Tensor& table) { return unsqueeze(cast(table, x.dtype()), 1); };
  Tensor sums = call(kQuantizedProduct, {x, bytes}, {bytes.dtype() == DType::qint4x2 ? 2 : 1});
  if (weight.offset.defined()) sums = sums - sum(x, {2}, true) * per_group(weight.offset);
  return sum(sums * per_group(weight.scale), {0});
}

}  // namespace

Family quantized_family() {
  static constexpr std::array family{&kNibble, &kQuantizedProduct};
  return family;
}

}  // namespace ops

Tensor pack_int4(const Tensor& input) {
  if (!is_integer(input.dtype()) || input.ndim() == 0 || input.dim(-1) % 2 != 0) {
    fail({"pack_int4", "input", describe(input), "integers with a last axis of even size"});
  }
  if (any(logical_or(less(cast(input, DType::int64), -8), greater(input, 7))).item<bool>()) {
    fail({"pack_int4", "input", "other values", "integers from -8 to 7"});
  }
  return ops::fused([&] {
    const auto half = [&](int64_t first) { return cast(slice(input, -1, first, {}, 2), DType::int8); };
    return cast(bitwise_or(bitwise_and(half(0), 15), bitwise_left_shift(half(1), 4)), DType::qint4x2);
  });
}

Tensor unpack_int4(const Tensor& input) {
  if (input.dtype() != DType::qint4x2 || input.ndim() == 0)
    fail({"unpack_int4", "input", describe(input), "qint4x2 with at least one axis", ErrorKind::type});
  return ops::fused([&] { return ops::unpacked(input); });
}

QuantizedWeight quantize_weight(const Tensor& weight, DType dtype, int64_t group_size) {
  constexpr std::string_view kName = "quantize_weight";
  ops::require_floats(kName, "weight", weight);
  if (dtype != DType::int8 && dtype != DType::qint4x2)
    fail({kName, "dtype", std::string(name(dtype)), "int8 or qint4x2", ErrorKind::type});
  if (weight.ndim() != 2 || weight.numel() == 0 || !amp::all_finite({weight}).item<bool>())
    fail({kName, "weight", describe(weight), "a matrix of finite values"});
  const int64_t rows = group_size == 0 ? weight.dim(0) : group_size;
  if (rows < 1 || weight.dim(0) % rows != 0)
    fail({kName, "group_size", std::to_string(group_size),
          fmt::format("0, or a divisor of {}", weight.dim(0))});
  return ops::fused([&] {
    const Tensor grouped = reshape(cast(stop_gradient(weight), DType::float32), {-1, rows, weight.dim(1)});
    const Tensor scale = amax(abs(grouped), {1}, true) / (dtype == DType::int8 ? 127 : 7);
    const Tensor values =
        reshape(cast(round(grouped / scale), DType::int8), weight.shape());  // 0 / 0 becomes 0.
    return QuantizedWeight{dtype == DType::int8 ? values : pack_int4(values), squeeze(scale, {1})};
  });
}

Tensor dequantize_weight(const QuantizedWeight& weight) {
  ops::check_weight("dequantize_weight", weight);
  return ops::fused([&] { return ops::interleaved(ops::restored_columns(weight, weight.scale.dtype())); });
}

Tensor quantized_matmul(const Tensor& input, const QuantizedWeight& weight, const Tensor& bias) {
  constexpr std::string_view kName = "weight_quant_matmul";
  ops::check_weight(kName, weight);
  const int64_t depth = weight.values.dim(0);
  ops::require_floats(kName, "x", input);
  if (input.ndim() == 0 || input.dim(-1) != depth)
    fail({kName, "x", describe(input), fmt::format("a last axis of {}, the weight's rows", depth)});
  if (bias.defined() && bias.shape() != Shape{weight.scale.dim(1)})
    fail({kName, "bias", describe(bias), "one value per column"});
  return ops::widely(kName, Precision::any, input, [&](const Tensor& x) {
    Shape shape = x.shape();
    shape.pop_back();
    const int64_t rows = product(shape);
    shape.push_back(weight.scale.dim(1));
    const auto multiply = rows > ops::kMostStreamedRows ? ops::restored_product : ops::streamed_product;
    const Tensor result = reshape(multiply(reshape(x, {rows, depth}), weight), shape);
    return bias.defined() ? result + bias : result;
  });
}

}  // namespace glassine
