// Functions that we compose of several ops and that ONNX has one operator for. A pattern counts only if it
// means the same as the operator, whoever wrote it.
#include "runtime/onnx/export/match.h"

namespace glassine::onnx {
namespace {

using T = Translator&;

std::optional<Rewrite> clip(const Match& y) {
  const Match inner = y.in("where", 2), x = inner.in("where", 2);
  const Match is_low = y.in("where", 0), is_high = inner.in("where", 0);
  const std::optional<double> low = y.in("where", 1).number(), high = inner.in("where", 1).number();
  if (!x.is_float32() || !low || !high || !(*low <= *high) || is_low.in("less_equal", 0) != x ||
      is_high.in("greater_equal", 0) != x || is_low.in("less_equal", 1).number() != low ||
      is_high.in("greater_equal", 1).number() != high) {
    return std::nullopt;
  }
  return Rewrite{{x.id}, [=](T t) -> Arranged {
                   const auto& [wire, order] = t.get(x.id);
                   return {t.op("Clip", {wire, t.number(*low, wire.dtype), t.number(*high, wire.dtype)}),
                           order};
                 }};
}

std::optional<Rewrite> leaky_relu(const Match& y) {
  const Match x = y.in("where", 1), is_positive = y.in("where", 0), scaled = y.in("where", 2);
  const std::optional<double> slope = scaled.in("mul", 1).number();
  if (!x.is_float32() || !slope || scaled.in("mul", 0) != x || is_positive.in("greater", 0) != x ||
      is_positive.in("greater", 1).number() != 0) {
    return std::nullopt;
  }
  return Rewrite{{x.id}, [=](T t) -> Arranged {
                   const auto& [wire, order] = t.get(x.id);
                   return {t.op("LeakyRelu", {wire}, {{"alpha", static_cast<float>(*slope)}}), order};
                 }};
}

// (x - mean) * (rsqrt(variance + eps) * weight) + bias, with a value per channel.
std::optional<Rewrite> batch_norm(const Match& y) {
  const Match centered = y.in("add", 0).in("mul", 0), factor = y.in("add", 0).in("mul", 1);
  const Match x = centered.in("sub", 0), shifted = factor.in("mul", 0).in("rsqrt", 0);
  const std::optional<double> eps = shifted.in("add", 1).number();
  if (!x.is_float32() || !eps) return std::nullopt;
  const Match mean = centered.in("sub", 1);
  const Measures &shape = x.value().shape, &channels = mean.value().shape;
  const int64_t rank = std::ssize(shape), axis = rank - std::ssize(channels);
  if (channels.empty() || axis < 1 || channels[0] != shape[axis] || product(channels) != shape[axis])
    return std::nullopt;
  std::vector<ValueId> inputs{x.id};
  for (const Match& part : {factor.in("mul", 1), y.in("add", 1), mean, shifted.in("add", 0)}) {
    const Match line = part.without("reshape");
    if (!line.is_float32() || part.value().shape != channels || line.value().shape.size() != 1)
      return std::nullopt;
    inputs.push_back(line.id);
  }
  return Rewrite{inputs, [=](T t) -> Arranged {
                   Ints order(rank);
                   for (int64_t i = 1; i < rank; ++i) order[i] = i == axis ? 1 : i + (i < axis);
                   std::vector<Wire> wires{t.in_order(inputs[0], order)};
                   for (size_t i = 1; i < inputs.size(); ++i) wires.push_back(t.in_order(inputs[i]));
                   return {t.op("BatchNormalization", wires, {{"epsilon", static_cast<float>(*eps)}}), order};
                 }};
}

}  // namespace

std::optional<Rewrite> find_rewrite(const Recording& recording, ValueId result) {
  for (const auto find : {clip, leaky_relu, batch_norm, find_resampling}) {
    if (std::optional<Rewrite> rewrite = find({&recording, result})) return rewrite;
  }
  return std::nullopt;
}

}  // namespace glassine::onnx
