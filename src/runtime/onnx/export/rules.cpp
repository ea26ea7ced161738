// The basic ops that ONNX has an operator for, or that their lowerings would spell badly.
#include <map>

#include "runtime/onnx/export/translator.h"

namespace glassine::onnx {
namespace {

using T = Translator&;
using C = const RecordedCall&;

DType result_dtype(T t, C c) { return t.about(c.results[0]).dtype; }

// The first input, as it is stored, in the dtype that the result is computed in.
Arranged operand(T t, C c) {
  const Arranged& x = t.get(c.inputs[0]);
  return {t.cast(x.wire, computed_in(result_dtype(t, c))), x.order};
}

Translation unary(T t, C c, const std::string& type, std::vector<Attribute> attributes = {}) {
  const Arranged x = operand(t, c);
  return {{t.op(type, {x.wire}, std::move(attributes)), x.order}};
}

Translation unary_of_floats(T t, C c, const std::string& type) {
  return is_floating(result_dtype(t, c)) ? unary(t, c, type) : Translation();
}

Translation permute(T t, C c) {
  const Arranged& x = t.get(c.inputs[0]);
  Ints order;
  for (const Measure& axis : c.attributes) order.push_back(x.axis(axis.fixed()));
  return {{x.wire, order}};
}

Translation slice(T t, C c) {
  const Arranged& x = t.get(c.inputs[0]);
  const Measures& a = c.attributes;
  const int64_t axis = a[0].fixed();
  return {{t.slice(x.wire, x.axis(axis), t.shape(c.inputs[0])[axis], a[1], a[2], a[3]), x.order}};
}

// An input in the result's dtype and in `shape`, which it broadcasts to.
Wire filled(T t, C c, size_t input, const Measures& shape) {
  const Measures& own = t.shape(c.inputs[input]);
  const Measures kept(own.end() - static_cast<ptrdiff_t>(std::min(own.size(), shape.size())), own.end());
  return t.expand(t.reshape(t.cast(t.in_order(c.inputs[input]), result_dtype(t, c)), own, kept), kept, shape);
}

std::vector<MeasuredView> views_of(const Measures& encoded) {
  std::vector<MeasuredView> views;
  for (auto word = encoded.begin(); word != encoded.end(); word += 2 + word[1].fixed())
    views.push_back({static_cast<ViewKind>(word[0].fixed()), {word + 2, word + 2 + word[1].fixed()}});
  return views;
}

Translation update_view(T t, C c) {
  const std::vector<MeasuredView> views = views_of(c.attributes);
  const Measures& whole = t.shape(c.inputs[0]);
  Measures part = whole, pads(2 * whole.size(), 0);
  const int32_t producer = t.about(c.inputs[0]).producer;
  bool is_padding = producer >= 0 && t.recording().calls[producer].op->name == "full";
  for (const MeasuredView& view : views) {
    const Measures& a = view.attributes;
    is_padding = is_padding && view.kind == ViewKind::slice && a[3] == 1;
    if (is_padding) {
      const int64_t axis = a[0].fixed();
      pads[axis] = pads[axis] + a[1];
      pads[whole.size() + axis] = whole[axis] - pads[axis] - a[2];
    }
    part = shape_after(view, part);
  }
  const Wire replacement = filled(t, c, 1, part);
  if (is_padding) return {t.pad(replacement, pads, t.in_order(t.recording().calls[producer].inputs[0]))};
  return {t.update(t.in_order(c.inputs[0]), whole, views, replacement)};
}

Translation arange(T t, C c) {
  const bool is_real = is_floating(t.about(c.inputs[0]).dtype) || is_floating(t.about(c.inputs[1]).dtype);
  Wire x = t.cast(t.range(c.attributes[1]), is_real ? DType::float64 : DType::int64);
  if (fixed_number(t.about(c.inputs[1])) != 1) x = t.op("Mul", {x, t.cast(t.in_order(c.inputs[1]), x.dtype)});
  if (fixed_number(t.about(c.inputs[0])) != 0) x = t.op("Add", {x, t.cast(t.in_order(c.inputs[0]), x.dtype)});
  return {x};
}

Translation draw(T t, C c, const std::string& type) {
  return {t.op(type, {t.expand(t.number(0, widened(result_dtype(t, c))), {}, t.shape(c.results[0]))})};
}

// The order of what a reduction over `mask` leaves.
Ints remaining_order(const Arranged& x, int64_t mask, bool keeps_axes) {
  if (keeps_axes) return x.order;
  const Ints reduced = axes_in(mask, x);
  Ints order;
  for (size_t axis = 0; axis < x.order.size(); ++axis) {
    const int64_t own = x.order[axis];
    if ((mask >> axis & 1) == 0)
      order.push_back(own - (std::ranges::lower_bound(reduced, own) - reduced.begin()));
  }
  return order;
}

Translation reduction(T t, C c, const std::string& type) {
  const Arranged x = operand(t, c);
  const int64_t mask = c.attributes[0].fixed();
  const bool keeps_axes = c.attributes[1] != 0;
  return {{t.reduce(type, x.wire, axes_in(mask, x), keeps_axes), remaining_order(x, mask, keeps_axes)}};
}

Translation position(T t, C c, const std::string& type) {
  const Arranged& x = t.get(c.inputs[0]);
  const int64_t mask = c.attributes[0].fixed(), keeps_axes = c.attributes[1].fixed();
  const auto find = [&](const Wire& values, int64_t axis, int64_t keeps) {
    return t.op(type, {t.cast(values, computed_in(values.dtype))}, {{"axis", axis}, {"keepdims", keeps}},
                DType::int64);
  };
  if (const Ints axes = axes_in(mask, x); axes.size() == 1)
    return {{find(x.wire, axes[0], keeps_axes), remaining_order(x, mask, keeps_axes != 0)}};
  const Measures& shape = t.shape(c.inputs[0]);
  const Wire line = t.reshape(t.in_order(c.inputs[0]), shape, {product(shape)});
  return {t.reshape(find(line, 0, 0), {}, t.shape(c.results[0]))};
}

Translation along_axis(T t, C c, const std::string& type) {
  return unary(t, c, type, {{"axis", t.get(c.inputs[0]).axis(c.attributes[0].fixed())}});
}

Wire indices(T t, ValueId id) {
  const Wire x = t.in_order(id);
  return x.dtype == DType::int32 ? x : t.cast(x, DType::int64);
}

Translation pick(T t, C c, const std::string& type) {
  return {
      t.op(type, {t.in_order(c.inputs[0]), indices(t, c.inputs[1])}, {{"axis", c.attributes[0].fixed()}})};
}

Translation concat(T t, C c) {
  const Arranged first = t.get(c.inputs[0]);
  std::vector<Wire> parts;
  parts.reserve(c.inputs.size());
  for (const ValueId input : c.inputs)
    parts.push_back(t.cast(t.in_order(input, first.order), result_dtype(t, c)));
  return {{t.op("Concat", parts, {{"axis", first.axis(c.attributes[0].fixed())}}), first.order}};
}

Translation argsort(T t, C c) {
  if (c.attributes[1] == 0) return {t.expand(t.number(0, DType::int64), {}, t.shape(c.results[0]))};
  const Wire x = t.cast(t.in_order(c.inputs[0]), computed_in(t.about(c.inputs[0]).dtype));
  return {t.op("TopK", {x, t.sizes({c.attributes[1]})}, {{"largest", c.attributes[0].fixed()}},
               std::vector{x.dtype, DType::int64})[1]};
}

Translation all_finite(T t, C c) {
  Wire result = t.number(1, DType::bool_);
  for (const ValueId input : c.inputs) {
    const Wire x = t.cast(t.get(input).wire, computed_in(t.about(input).dtype));
    if (!is_floating(x.dtype)) continue;
    // Zero, unless an element is infinite or NaN.
    const Wire total = t.op("ReduceSum", {t.op("Sub", {x, x})}, {{"keepdims", int64_t{0}}});
    result = t.test("And", {result, t.test("Equal", {total, t.number(0, x.dtype)})});
  }
  return {result};
}

// Our lowering needs Erf in float64, which ONNX Runtime lacks. These are Giles's two polynomials for float32.
Translation inverse_erf(T t, C c) {
  constexpr std::array kCentre{2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087,
                               -0.00125372503, -0.00417768164, 0.246640727,    1.50140941};
  constexpr std::array kTail{-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
                             -0.0076224613,   0.00943887047,  1.00167406,    2.83297682};
  if (result_dtype(t, c) == DType::float64) return {};
  const Arranged input = operand(t, c);
  const Wire& x = input.wire;
  const auto number = [&](double value) { return t.number(value, DType::float32); };
  const auto polynomial = [&](const auto& coefficients, const Wire& at) {
    Wire sum = number(coefficients[0]);
    for (size_t i = 1; i < coefficients.size(); ++i)
      sum = t.op("Add", {t.op("Mul", {sum, at}), number(coefficients[i])});
    return sum;
  };
  const Wire room = t.op("Mul", {t.op("Sub", {number(1), x}), t.op("Add", {number(1), x})});
  const Wire w = t.op("Neg", {t.op("Log", {room})});
  const Wire ratio =
      t.where(t.test("Less", {w, number(5)}), polynomial(kCentre, t.op("Sub", {w, number(2.5)})),
              polynomial(kTail, t.op("Sub", {t.op("Sqrt", {w}), number(3)})));
  return {{t.op("Mul", {t.where(t.test("Equal", {room, number(0)}), w, ratio), x}), input.order}};
}

// One half of each byte, with its sign, as int32.
Wire nibble(T t, const Wire& bytes, bool is_high) {
  const Wire x = t.cast(t.cast(bytes, DType::int8), DType::int32);
  const Wire sixteen = t.number(16, x.dtype), eight = t.number(8, x.dtype);
  if (is_high) return t.op("Div", {t.op("Sub", {x, t.op("Mod", {x, sixteen})}), sixteen});
  return t.op("Sub", {t.op("Mod", {t.op("Add", {x, eight}), sixteen}), eight});
}

Translation quantized_product(T t, C c) {
  const Wire x = t.cast(t.in_order(c.inputs[0]), widened(result_dtype(t, c)));
  Wire weight = t.cast(t.in_order(c.inputs[1]), DType::int8);
  if (c.attributes[0] == 2) {
    const Measures& shape = t.shape(c.inputs[1]);
    const auto half = [&](bool is_high) {
      return t.op("Unsqueeze", {nibble(t, weight, is_high), t.ints({3})});
    };
    weight = t.reshape(t.op("Concat", {half(false), half(true)}, {{"axis", int64_t{3}}}),
                       {shape[0], shape[1], shape[2], 2}, {shape[0], shape[1], shape[2] * 2});
  }
  return {t.op("MatMul", {x, t.cast(weight, x.dtype)})};
}

using Rule = Translation (*)(T, C);

const std::map<std::string_view, Rule> kRules{
    {"all_finite", all_finite},
    {"amax", [](T t, C c) { return reduction(t, c, "ReduceMax"); }},
    {"amin", [](T t, C c) { return reduction(t, c, "ReduceMin"); }},
    {"arange", arange},
    {"argmax", [](T t, C c) { return position(t, c, "ArgMax"); }},
    {"argmin", [](T t, C c) { return position(t, c, "ArgMin"); }},
    {"argsort", argsort},
    {"assign", [](T t, C c) -> Translation { return {filled(t, c, 1, t.shape(c.results[0]))}; }},
    {"broadcast_to", [](T t, C c) -> Translation { return {filled(t, c, 0, t.shape(c.results[0]))}; }},
    {"cast", [](T t, C c) -> Translation { return {t.get(c.inputs[0])}; }},
    {"ceil", [](T t, C c) { return unary_of_floats(t, c, "Ceil"); }},
    {"concat", concat},
    {"cumsum",
     [](T t, C c) -> Translation {
       const Arranged x = operand(t, c);
       return {{t.op("CumSum", {x.wire, t.size(x.axis(c.attributes[0].fixed()))}), x.order}};
     }},
    {"erfinv", inverse_erf},
    {"full", [](T t, C c) -> Translation { return {filled(t, c, 0, t.shape(c.results[0]))}; }},
    {"gather", [](T t, C c) { return pick(t, c, "Gather"); }},
    {"gather_elements", [](T t, C c) { return pick(t, c, "GatherElements"); }},
    {"gelu",
     [](T t, C c) {
       return unary(t, c, "Gelu", {{"approximate", std::string(c.attributes[0] == 0 ? "none" : "tanh")}});
     }},
    {"log_softmax", [](T t, C c) { return along_axis(t, c, "LogSoftmax"); }},
    {"logical_not",
     [](T t, C c) -> Translation {
       const Arranged& x = t.get(c.inputs[0]);
       return {{t.op("Not", {t.cast(x.wire, DType::bool_)}), x.order}};
     }},
    {"mean", [](T t, C c) { return reduction(t, c, "ReduceMean"); }},
    {"nibble",
     [](T t, C c) -> Translation { return {nibble(t, t.in_order(c.inputs[0]), c.attributes[0] != 0)}; }},
    {"permute", permute},
    {"quantized_product", quantized_product},
    {"rand", [](T t, C c) { return draw(t, c, "RandomUniformLike"); }},
    {"randn", [](T t, C c) { return draw(t, c, "RandomNormalLike"); }},
    {"relu", [](T t, C c) { return unary_of_floats(t, c, "Relu"); }},
    {"reshape",
     [](T t, C c) -> Translation {
       return {t.reshape(t.in_order(c.inputs[0]), t.shape(c.inputs[0]), c.attributes)};
     }},
    {"sigmoid", [](T t, C c) { return unary(t, c, "Sigmoid"); }},
    {"silu",
     [](T t, C c) -> Translation {
       const Arranged x = operand(t, c);
       return {{t.op("Mul", {x.wire, t.op("Sigmoid", {x.wire})}), x.order}};
     }},
    {"slice", slice},
    {"softmax", [](T t, C c) { return along_axis(t, c, "Softmax"); }},
    {"sum", [](T t, C c) { return reduction(t, c, "ReduceSum"); }},
    {"update_view", update_view},
};

}  // namespace

Translation translate_by_rule(Translator& t, const RecordedCall& call) {
  const auto rule = kRules.find(call.op->name);
  return rule == kRules.end() ? Translation() : rule->second(t, call);
}

}  // namespace glassine::onnx
