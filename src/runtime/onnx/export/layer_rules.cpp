// Products, convolution, pooling, normalisation and attention.
#include <cmath>

#include "runtime/kernel/attention.h"
#include "runtime/onnx/export/translator.h"

namespace glassine::onnx {
namespace {

using T = Translator&;
using C = const RecordedCall&;

// float16 stays, since accelerators have these operators for it.
Wire factor(T t, ValueId id, const Ints& order = {}) {
  const Wire x = t.in_order(id, order);
  return x.dtype == DType::float16 ? x : t.cast(x, computed_in(x.dtype));
}

Translation dense(T t, C c) {
  const Wire x = factor(t, c.inputs[0]);
  const bool has_bias = c.inputs.size() > 2;
  if (t.shape(c.inputs[0]).size() == 2 && is_floating(x.dtype)) {
    const Ints order = t.get(c.inputs[1]).order;
    std::vector<Wire> inputs{x, factor(t, c.inputs[1], order)};
    if (has_bias) inputs.push_back(factor(t, c.inputs[2]));
    return {t.op("Gemm", inputs, {{"transB", int64_t{order.empty()}}})};
  }
  const Wire product = t.op("MatMul", {x, factor(t, c.inputs[1], {1, 0})});
  return {has_bias ? t.op("Add", {product, factor(t, c.inputs[2])}) : product};
}

// The order in which ONNX stores our [batch, positions..., channels].
Ints channels_first(size_t axes) {
  Ints order{0};
  for (size_t axis = 0; axis < axes; ++axis) order.push_back(static_cast<int64_t>(axis) + 2);
  order.push_back(1);
  return order;
}

struct WindowAxis {
  Measure size, count, before;
  int64_t taps, stride, dilation;

  int64_t reach() const { return (taps - 1) * dilation + 1; }
  // The least padding after the axis that gives its count of windows; it may be negative.
  Measure least_after() const { return (count - 1) * stride + reach() - before - size; }
};

// A padding after the axis that serves at every probe; the one before it, if it does.
std::optional<int64_t> fixed_after(const WindowAxis& a) {
  if (!a.before.is_fixed()) return std::nullopt;
  const Measure least = a.least_after();
  int64_t lowest = 0, highest = INT64_MAX;
  for (size_t p = 0; p < least.probes(); ++p) {
    lowest = std::max(lowest, least.at(p));
    highest = std::min(highest, least.at(p) + a.stride - 1);
  }
  return lowest <= highest ? std::optional(std::clamp(a.before.fixed(), lowest, highest)) : std::nullopt;
}

// The attributes of a Conv or a MaxPool. Padding that they cannot hold is added to `x`.
std::vector<Attribute> window_attributes(T t, Wire& x, const std::vector<WindowAxis>& axes, bool is_pooling) {
  const size_t count = axes.size();
  Ints taps, strides, dilations, pads(2 * count);
  Measures apart(2 * (count + 2), 0);
  for (size_t i = 0; i < count; ++i) {
    const WindowAxis& a = axes[i];
    taps.push_back(a.taps);
    strides.push_back(a.stride);
    dilations.push_back(a.dilation);
    const std::optional<int64_t> after = fixed_after(a);
    if (after && !(is_pooling && std::max(*after, a.before.fixed()) >= a.taps)) {
      pads[i] = a.before.fixed();
      pads[count + i] = *after;
    } else {
      apart[2 + i] = a.before;
      apart[count + 4 + i] = after ? Measure(*after) : a.least_after();
    }
  }
  std::vector<Attribute> attributes{{"kernel_shape", taps}, {"strides", strides}, {"dilations", dilations}};
  const auto is_same = [](const WindowAxis& a) {
    const auto half = [](int64_t total, int64_t) { return std::max<int64_t>(total, 0) / 2; };
    return a.dilation == 1 && a.taps >= a.stride && a.before == (a.least_after() + a.before).with(0, half) &&
           a.count == (a.size + a.stride - 1).with(a.stride, std::divides());
  };
  if (!std::ranges::all_of(apart, &Measure::is_fixed) && std::ranges::all_of(axes, is_same)) {
    attributes.push_back({"auto_pad", std::string("SAME_UPPER")});
    return attributes;
  }
  x = t.pad(x, apart, t.number(is_pooling ? -HUGE_VAL : 0, x.dtype));
  attributes.push_back({"pads", pads});
  return attributes;
}

// The three convolutions' attributes are the groups, four numbers per axis, and a size per axis.
size_t convolved_axes(C c) { return (c.attributes.size() - 1) / 5; }

std::vector<WindowAxis> convolved(C c, const Measures& source, const Measures& destination,
                                  const Measures& weight) {
  std::vector<WindowAxis> axes;
  for (size_t i = 0; i < convolved_axes(c); ++i) {
    const Measure* a = &c.attributes[1 + 4 * i];
    axes.push_back(
        {source[i + 1], destination[i + 1], a[2], weight[i + 2].fixed(), a[0].fixed(), a[1].fixed()});
  }
  return axes;
}

Translation convolution(T t, C c) {
  const Ints order = channels_first(convolved_axes(c));
  std::vector<Wire> inputs{factor(t, c.inputs[0], order), factor(t, c.inputs[1])};
  if (c.inputs.size() > 2) inputs.push_back(factor(t, c.inputs[2]));
  std::vector<Attribute> attributes = window_attributes(
      t, inputs[0], convolved(c, t.shape(c.inputs[0]), t.shape(c.results[0]), t.shape(c.inputs[1])), false);
  attributes.push_back({"group", c.attributes[0].fixed()});
  return {{t.op("Conv", inputs, attributes), order}};
}

Translation convolution_transpose(T t, C c) {
  const size_t count = convolved_axes(c);
  const Ints order = channels_first(count);
  Ints taps, strides, dilations, pads(2 * count), extra(count);
  Measures apart(2 * (count + 2), 0);
  size_t i = 0;
  for (const WindowAxis& a :
       convolved(c, t.shape(c.results[0]), t.shape(c.inputs[0]), t.shape(c.inputs[1]))) {
    taps.push_back(a.taps);
    strides.push_back(a.stride);
    dilations.push_back(a.dilation);
    if (const Measure after = a.least_after(); after.is_fixed() && a.before.is_fixed()) {
      pads[i] = a.before.fixed();
      pads[count + i] = std::max<int64_t>(after.fixed(), 0);
      extra[i] = std::max<int64_t>(-after.fixed(), 0);
    } else {
      apart[2 + i] = Measure(0) - a.before;
      apart[count + 4 + i] = Measure(0) - after;
    }
    ++i;
  }
  const Wire result = t.op("ConvTranspose", {factor(t, c.inputs[0], order), factor(t, c.inputs[1])},
                           {{"kernel_shape", taps},
                            {"strides", strides},
                            {"dilations", dilations},
                            {"pads", pads},
                            {"output_padding", extra},
                            {"group", c.attributes[0].fixed()}});
  return {{t.pad(result, apart, t.number(0, result.dtype)), order}};
}

// A convolution of the source by the gradient, with the batch as their channels.
Translation convolution_weight(T t, C c) {
  const size_t count = convolved_axes(c);
  Ints order = channels_first(count);
  std::swap(order[0], order.back());
  const Measures &source = t.shape(c.inputs[0]), &grad = t.shape(c.inputs[1]),
                 &weight = t.shape(c.results[0]);
  Ints strides, dilations;
  Measures pads(2 * (count + 2), 0);
  size_t i = 0;
  for (const WindowAxis& a : convolved(c, source, grad, weight)) {
    strides.push_back(a.dilation);
    dilations.push_back(a.stride);
    pads[2 + i] = a.before;
    pads[count + 4 + i++] = a.least_after();
  }
  const Wire images = factor(t, c.inputs[0], order), grads = factor(t, c.inputs[1], order);
  const Wire padded = t.pad(images, pads, t.number(0, images.dtype));
  const int64_t groups = c.attributes[0].fixed(), in = weight[1].fixed(), out = weight[0].fixed() / groups;
  std::vector<Wire> parts;
  parts.reserve(groups);
  for (int64_t group = 0; group < groups; ++group) {
    parts.push_back(t.op(
        "Conv",
        {t.slice(padded, 0, source.back(), group * in, in), t.slice(grads, 0, grad.back(), group * out, out)},
        {{"strides", strides}, {"dilations", dilations}}));
  }
  Ints swapped{1, 0};
  swapped.insert(swapped.end(), order.begin() + 1, order.end() - 1);
  return {{groups == 1 ? parts[0] : t.op("Concat", parts, {{"axis", int64_t{1}}}), swapped}};
}

Translation max_pool(T t, C c) {
  if (c.results.size() > 1 && t.is_used(c.results[1])) return {};
  std::vector<WindowAxis> axes;
  for (size_t i = 0; i < c.attributes.size(); i += 6) {
    const Measure* a = &c.attributes[i];
    axes.push_back({a[5], a[4], a[3], a[0].fixed(), a[1].fixed(), a[2].fixed()});
  }
  const Ints order = channels_first(axes.size());
  Wire x = factor(t, c.inputs[0], order);
  const std::vector<Attribute> attributes = window_attributes(t, x, axes, true);
  return {{t.op("MaxPool", {x}, attributes), order}};
}

Translation normalize(T t, C c) {
  enum : uint8_t { kInput, kWeight, kBias, kEps };
  const Measures& shape = t.shape(c.inputs[kInput]);
  const int64_t mask = c.attributes[0].fixed(), first = std::countr_zero(static_cast<uint64_t>(mask));
  const bool centers = c.attributes[1] != 0;
  const DType dtype = widened(t.about(c.inputs[kInput]).dtype);
  const bool has_weight = fixed_number(t.about(c.inputs[kWeight])) != 1;
  const bool has_bias = fixed_number(t.about(c.inputs[kBias])) != 0;
  const std::optional<double> eps = fixed_number(t.about(c.inputs[kEps]));
  const bool is_layer_norm = centers && eps && dtype == DType::float32 && mask != 0 &&
                             mask + (int64_t{1} << first) == int64_t{1} << shape.size() &&
                             !t.is_used(c.results[1]) && !t.is_used(c.results[2]);
  const Ints order = is_layer_norm ? Ints() : t.get(c.inputs[kInput]).order;
  const auto input = [&](size_t i) { return t.cast(t.beside(c.inputs[i], order), dtype); };
  const auto affine = [&](Wire x) {
    if (has_weight) x = t.op("Mul", {x, input(kWeight)});
    return Arranged(has_bias ? t.op("Add", {x, input(kBias)}) : x, order);
  };
  if (is_layer_norm) {
    const Measures last(shape.begin() + first, shape.end());
    const std::vector<Attribute> attributes{{"axis", first - std::ssize(shape)},
                                            {"epsilon", static_cast<float>(*eps)}};
    if (t.shape(c.inputs[kWeight]) != last || (has_bias && t.shape(c.inputs[kBias]) != last))
      return {affine(
          t.op("LayerNormalization", {input(kInput), t.expand(t.number(1, dtype), {}, last)}, attributes))};
    std::vector<Wire> inputs{input(kInput), input(kWeight)};
    if (has_bias) inputs.push_back(input(kBias));
    return {t.op("LayerNormalization", inputs, attributes)};
  }
  const Ints axes = axes_in(mask, {{}, order});
  const Wire x = input(kInput), mean = t.reduce("ReduceMean", x, axes);
  const Wire deviation = centers ? t.op("Sub", {x, mean}) : x;
  const Wire variance = t.reduce("ReduceMean", t.op("Mul", {deviation, deviation}), axes);
  return {affine(t.op("Div", {deviation, t.op("Sqrt", {t.op("Add", {variance, input(kEps)})})})),
          {centers ? mean : t.op("Sub", {variance, variance}), order},
          {variance, order}};
}

// It is spelled in the operators of every runtime, since ONNX's own Attention is recent.
class Attention {
 public:
  Attention(T t, C c) : t_(t), call_(c), scores_(scores()) {}

  Translation forward() {
    Wire weights = t_.op("Softmax", {scores_}, {{"axis", int64_t{-1}}});
    // A query that sees no key gives zeros.
    if (has_mask()) weights = unless_hidden(t_.reduce("ReduceMax", scores_, {-1}), weights);
    if (drops()) {
      const Wire kept = t_.op("Div", {weights, t_.op("Sub", {number(1), input(kDropout)})});
      weights = t_.where(t_.test("Less", {t_.op("RandomUniformLike", {weights}), input(kDropout)}), number(0),
                         kept);
    }
    return {{t_.op("MatMul", {weights, by_head(kValue)}), kByHead},
            {t_.reduce("ReduceLogSumExp", scores_, {3}, false), {0, 2, 1}}};
  }

  Translation backward() {
    if (drops()) refuse("ONNX cannot draw its dropout a second time; export it outside training");
    const auto turned = [&](const Wire& x) { return t_.transpose(x, {0, 1, 3, 2}); };
    const Wire log_sum = t_.op("Unsqueeze", {input(kLogSum, {0, 2, 1}), t_.ints({-1})});
    const Wire weights = unless_hidden(scores_, t_.op("Exp", {t_.op("Sub", {scores_, log_sum})}));
    const Wire grad = by_head(kResultGrad);
    const Wire delta = t_.reduce("ReduceSum", t_.op("Mul", {grad, by_head(kDelta)}), {-1});
    const Wire excess = t_.op("Sub", {t_.op("MatMul", {grad, turned(by_head(kValue))}), delta});
    const Wire slopes = t_.op("Mul", {t_.op("Mul", {weights, excess}), input(kScale)});
    return {{t_.op("MatMul", {slopes, by_head(kKey)}), kByHead},
            {t_.op("MatMul", {turned(slopes), by_head(kQuery)}), kByHead},
            {t_.op("MatMul", {turned(weights), grad}), kByHead}};
  }

 private:
  using enum kernel::AttentionInput;
  inline static const Ints kByHead{0, 2, 1, 3};

  bool is_causal() const { return call_.attributes[0] != 0; }
  bool has_mask() const { return call_.attributes[1] != 0; }
  bool drops() const { return call_.attributes[2] != 0; }
  DType dtype() const { return widened(t_.about(call_.inputs[kQuery]).dtype); }
  Wire number(double value) { return t_.number(value, dtype()); }
  Wire input(size_t i, const Ints& order = {}) {
    return t_.cast(t_.in_order(call_.inputs[i], order), dtype());
  }
  Wire by_head(size_t i) { return input(i, kByHead); }
  Wire unless_hidden(const Wire& score, const Wire& x) {
    return t_.where(t_.test("Equal", {score, number(-HUGE_VAL)}), number(0), x);
  }

  Wire scores() {
    Wire sum = t_.op("Mul", {t_.op("MatMul", {by_head(kQuery), input(kKey, {0, 3, 1, 2})}), input(kScale)});
    const auto addend = [&](const Wire& is_seen) { return t_.where(is_seen, number(0), number(-HUGE_VAL)); };
    if (has_mask()) {
      const bool is_bool = t_.about(call_.inputs[kMask]).dtype == DType::bool_;
      sum = t_.op("Add", {sum, is_bool ? addend(t_.in_order(call_.inputs[kMask])) : input(kMask)});
    }
    if (!is_causal()) return sum;
    const Wire queries = t_.op("Unsqueeze", {t_.range(t_.shape(call_.inputs[kQuery])[1]), t_.ints({-1})});
    return t_.op("Add",
                 {sum, addend(t_.test("LessOrEqual", {t_.range(t_.shape(call_.inputs[kKey])[1]), queries}))});
  }

  T t_;
  C call_;
  Wire scores_;
};

}  // namespace

Translation translate_layer(Translator& t, const RecordedCall& call) {
  const std::string_view name = call.op->name;
  if (name == "matmul") return {t.op("MatMul", {factor(t, call.inputs[0]), factor(t, call.inputs[1])})};
  if (name == "dense") return dense(t, call);
  if (name == "convolution") return convolution(t, call);
  if (name == "convolution_transpose") return convolution_transpose(t, call);
  if (name == "convolution_weight") return convolution_weight(t, call);
  if (name == "max_pool" || name == "max_pool_with_indices") return max_pool(t, call);
  if (name == "normalize") return normalize(t, call);
  if (name == "attention") return Attention(t, call).forward();
  return name == "attention_backward" ? Attention(t, call).backward() : Translation();
}

}  // namespace glassine::onnx
