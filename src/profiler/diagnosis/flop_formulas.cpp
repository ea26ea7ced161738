#include "profiler/diagnosis/flop_formulas.h"

#include <cmath>
#include <span>

#include "base/numbers.h"
#include "base/text.h"

namespace glassine::profiler {
namespace {

using Shape = std::vector<double>;

// Empty for what is no tensor.
Shape shape_of(std::string_view text) {
  Shape shape;
  for (std::string_view size : split(text, ',')) {
    while (!size.empty() && contains("[\" ", size.substr(0, 1))) size.remove_prefix(1);
    const std::optional<int64_t> number = leading_integer(size);
    if (!number) return {};
    shape.push_back(static_cast<double>(*number));
  }
  return shape;
}

double elements(std::span<const double> shape) {
  double count = shape.empty() ? 0 : 1;
  for (const double size : shape) count *= size;
  return count;
}

// The tensors and constants of one call, by their places among its arguments.
class Call {
 public:
  Call(const Trace& trace, Row span)
      : inputs_(split(trace.field(span, Field::input_shapes), ';')),
        constants_(split(trace.field(span, Field::constants), ';')),
        output_(shape_of(split(trace.field(span, Field::output_shapes), ';').front())) {}

  Shape input(size_t place) const { return place < inputs_.size() ? shape_of(inputs_[place]) : Shape(); }
  std::string_view constant(size_t place) const { return place < constants_.size() ? constants_[place] : ""; }
  const Shape& output() const { return output_; }

 private:
  std::vector<std::string_view> inputs_, constants_;
  Shape output_;
};

// The operands are at `kFirst` and after it, behind a bias.
template <size_t kFirst>
Amount product(const Call& call) {
  const Shape left = call.input(kFirst), right = call.input(kFirst + 1);
  if (left.size() < 2 || right.size() != left.size() || left.back() == 0) return {};
  const double outputs = elements(left) / left.back() * right.back(),
               bias = kFirst > 0 ? elements(call.input(0)) : 0;
  return {(2 * left.back() + (bias > 0 ? 1 : 0)) * outputs,
          elements(left) + elements(right) + outputs + bias};
}

// Either operand may be transposed, so the inner size follows from the result's.
Amount ascend_product(const Call& call) {
  const Shape left = call.input(0), right = call.input(1), &result = call.output();
  if (left.size() < 2 || right.size() < 2 || result.size() < 2 || elements(result) == 0) return {};
  const double rows = result.end()[-2];
  if (left.end()[-2] != rows && left.back() != rows) return {};
  const double inner = left.end()[-2] * left.back() / rows;
  if (right.end()[-2] * right.back() != inner * result.back()) return {};
  return {2 * inner * elements(result), elements(left) + elements(right) + elements(result)};
}

double convolution_flops(double outputs, const Shape& weight) {
  return weight.size() < 3 ? 0 : 2 * outputs * elements(std::span(weight).subspan(1));
}

// input, weight, bias, stride, padding, dilation, transposed, output_padding, groups.
Amount convolution(const Call& call) {
  const Shape input = call.input(0), weight = call.input(1), stride = shape_of(call.constant(3)),
              padding = shape_of(call.constant(4)), dilation = shape_of(call.constant(5));
  if (input.size() < 3 || weight.size() != input.size() || elements(stride) == 0 || padding.empty() ||
      dilation.empty())
    return {};
  const bool is_transposed = call.constant(6) == "True";
  const double groups = std::max(elements(shape_of(call.constant(8))), 1.0), bias = elements(call.input(2));
  double outputs = input[0] * (is_transposed ? weight[1] * groups : weight[0]);
  for (size_t axis = 2; axis < input.size(); ++axis) {
    const auto of = [&](const Shape& list) {
      return list.empty() ? 0 : list[std::min(axis - 2, list.size() - 1)];
    };
    const double reach = of(dilation) * (weight[axis] - 1) + 1 - 2 * of(padding);
    outputs *=
        std::max(0.0, is_transposed ? (input[axis] - 1) * of(stride) + reach + of(shape_of(call.constant(7)))
                                    : std::floor((input[axis] - reach) / of(stride)) + 1);
  }
  return {convolution_flops(is_transposed ? elements(input) : outputs, weight) + (bias > 0 ? outputs : 0),
          elements(input) + elements(weight) + bias + outputs};
}

// grad_output, input, weight, then the same constants, and last which of the three gradients are wanted.
Amount convolution_backward(const Call& call) {
  const Shape gradient = call.input(0), input = call.input(1), weight = call.input(2);
  const std::vector<std::string_view> wanted = split(call.constant(10), ',');
  if (wanted.size() < 2) return {};
  const double passes = (contains(wanted[0], "True") ? 1 : 0) + (contains(wanted[1], "True") ? 1 : 0);
  return {passes * convolution_flops(elements(call.constant(7) == "True" ? input : gradient), weight),
          passes * (elements(gradient) + elements(input) + elements(weight))};
}

// Query, key and value are [batch, heads, length, size], from `kQuery` on. The backward pass computes the
// scores again.
template <size_t kQuery, size_t kCausal>
Amount attention(const Call& call) {
  const Shape query = call.input(kQuery), key = call.input(kQuery + 1), value = call.input(kQuery + 2);
  if (query.size() != 4 || key.size() != 4 || value.size() != 4 || call.constant(kCausal).empty()) return {};
  const double scores =
      query[0] * query[1] * query[2] * key[2] * (call.constant(kCausal) == "True" ? 0.5 : 1);
  const double flops = 2 * scores * (query[3] + value[3]);
  const double moved =
      elements(query) + elements(key) + elements(value) + query[0] * query[1] * query[2] * value[3];
  return kQuery == 0 ? Amount{flops, moved} : Amount{2 * flops + 2 * scores * query[3], 2 * moved};
}

Amount uncounted(const Call& /*call*/) { return {}; }

using Formula = Amount (*)(const Call&);

Formula formula_of(std::string_view name) {
  constexpr std::string_view kAttention = "aten::_scaled_dot_product_";
  constexpr auto kAttentions = std::to_array<std::pair<std::string_view, Formula>>({
      {"flash_attention", attention<0, 4>},
      {"flash_attention_for_cpu", attention<0, 4>},
      {"efficient_attention", attention<0, 6>},
      {"cudnn_attention", attention<0, 6>},
      {"flash_attention_backward", attention<1, 11>},
      {"flash_attention_for_cpu_backward", attention<1, 7>},
      {"efficient_attention_backward", attention<1, 11>},
      {"cudnn_attention_backward", attention<1, 14>},
  });
  for (const auto& [ending, formula] : kAttentions) {
    if (name.starts_with(kAttention) && name.substr(kAttention.size()) == ending) return formula;
  }
  if (is_any_of(name, {"aten::mm", "aten::bmm"})) return product<0>;
  if (is_any_of(name, {"aten::addmm", "aten::baddbmm", "aten::_addmm_activation"})) return product<1>;
  if (name == "aten::convolution") return convolution;
  if (name == "aten::convolution_backward") return convolution_backward;
  if (name.starts_with("aten::cudnn_convolution_backward_")) return uncounted;
  return starts_with_any(name, {"MatMul", "BatchMatMul"}) ? ascend_product : nullptr;
}

}  // namespace

bool has_formula(std::string_view name) { return formula_of(name) != nullptr; }

Amount amount_of(std::string_view name, const Trace& trace, Row call) {
  const Amount amount = formula_of(name)(Call(trace, call));
  return std::isfinite(amount.flops + amount.elements) ? amount : Amount();
}

}  // namespace glassine::profiler
