// Views, and writes through them, in ONNX. Where an operator can follow a dynamic size by itself (a -1, an
// index from the end), it is left to.
#include "runtime/onnx/export/emitter.h"

namespace glassine::onnx {
namespace {

// The axes that `longer` has beyond `shorter`, if they all have size 1.
std::optional<Ints> added_ones(const Measures& shorter, const Measures& longer) {
  Ints axes;
  size_t next = 0;
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (next < shorter.size() && shorter[next] == longer[axis]) {
      ++next;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return next == shorter.size() ? std::optional(axes) : std::nullopt;
}

// ONNX's rule for a bound of a slice.
int64_t clamped(int64_t bound, int64_t size, int64_t lowest, int64_t highest) {
  return std::clamp(bound < 0 ? bound + size : bound, lowest, std::max(lowest, highest));
}

// A bound that serves at every probe, once ONNX has clamped it: `open`, a number that some probe suggests, or
// one of `sizes`, each from the start or from the end. `place` may be up to `slack` short of it.
template <class Serves>
std::optional<Measure> simple_bound(const Measure& place, const Measure& size, int64_t slack, int64_t open,
                                    const Measures& sizes, size_t probes, const Serves& serves) {
  Measures bounds{open};
  for (size_t p = 0; p < probes; ++p) {
    for (int64_t extra = 0; std::abs(extra) < std::min<int64_t>(std::abs(slack), 64);
         extra += slack > 0 ? 1 : -1)
      bounds.insert(bounds.end(), {place.at(p) + extra, place.at(p) + extra - size.at(p)});
  }
  for (const Measure& other : sizes) bounds.insert(bounds.end(), {other, Measure(0) - other});
  for (const Measure& bound : bounds) {
    if (Measure::over(probes, [&](size_t p) { return int64_t{serves(bound.at(p), p)}; }) == 1) return bound;
  }
  return std::nullopt;
}

}  // namespace

Measures shape_after(const MeasuredView& view, const Measures& shape) {
  const Measures& a = view.attributes;
  if (view.kind == ViewKind::reshape || view.kind == ViewKind::broadcast) return a;
  Measures result = shape;
  if (view.kind == ViewKind::permute) {
    for (size_t i = 0; i < a.size(); ++i) result[i] = shape[a[i].fixed()];
  } else if (view.kind == ViewKind::slice) {
    result[a[0].fixed()] = a[2];
  } else {
    result[a[0].fixed()] = a[3];
    result.insert(result.begin() + a[0].fixed(), a[1]);
  }
  return result;
}

Wire Emitter::reshape(const Wire& x, const Measures& from, const Measures& to) {
  if (from == to) return x;
  if (const std::optional<Ints> axes = added_ones(from, to)) return op("Unsqueeze", {x, ints(*axes)});
  if (const std::optional<Ints> axes = added_ones(to, from)) return op("Squeeze", {x, ints(*axes)});
  if (std::ranges::count(to, Measure(0)) > 0)
    return op("Reshape", {x, sizes(to)}, {{"allowzero", int64_t{1}}});
  Measures spelled = to;
  for (size_t i = 0; i < std::min(from.size(), to.size()); ++i) {
    if (!to[i].is_fixed() && to[i] == from[i]) spelled[i] = 0;
  }
  // The -1 goes to a size that no shape has, if there is one.
  const auto difficulty = [&](const Measure& size) {
    return size.is_fixed() ? 0 : std::ranges::count(noted_, size, &NotedSize::value) > 0 ? 1 : 2;
  };
  const auto open = std::ranges::max_element(spelled, {}, difficulty);
  if (!open->is_fixed()) *open = -1;
  return op("Reshape", {x, sizes(spelled)});
}

Wire Emitter::expand(const Wire& x, const Measures& from, const Measures& to) {
  if (from == to) return x;
  // ONNX Runtime takes an expansion from 1 to 0 for none.
  if (product(to) == 0 && std::ranges::all_of(to, &Measure::is_fixed)) {
    Shape shape;
    for (const Measure& size : to) shape.push_back(size.fixed());
    return constant(allocate_tensor(shape, x.dtype));
  }
  Measures spelled = to;
  for (size_t i = 1; i <= from.size(); ++i) {
    if (from[from.size() - i] == to[to.size() - i]) spelled[to.size() - i] = 1;
  }
  const DType dtype = x.dtype == DType::bfloat16 ? DType::float32 : x.dtype;  // For ONNX Runtime.
  return cast(op("Expand", {cast(x, dtype), sizes(spelled)}), x.dtype);
}

Wire Emitter::slice(const Wire& x, int64_t axis, const Measure& size, const Measure& first,
                    const Measure& length, const Measure& step) {
  if (first == 0 && length == size) return x;
  const size_t probes = probes_.size();
  // A slice of one element is recorded with a step of 1.
  size_t longest = 0;
  for (size_t p = 0; p < probes; ++p) longest = length.at(p) > length.at(longest) ? p : longest;
  const Measure steps = length.with(step, [&](int64_t n, int64_t s) { return n > 1 ? s : step.at(longest); });
  const int64_t direction = step.at(longest) > 0 ? 1 : -1, lowest = direction > 0 ? 0 : -1;
  Measures noted;
  for (const NotedSize& own : noted_) noted.push_back(own.value);
  const std::optional<Measure> start =
      simple_bound(first, size, 1, direction > 0 ? 0 : -1, noted, probes, [&](int64_t bound, size_t p) {
        return clamped(bound, size.at(p), 0, size.at(p) + lowest) == first.at(p);
      });
  const Measure past_last = first + (length - 1) * steps + direction;
  const std::optional<Measure> end = simple_bound(
      past_last, size, step.at(longest), direction > 0 ? INT64_MAX : -INT64_MAX, noted, probes,
      [&](int64_t bound, size_t p) {
        const int64_t span = clamped(bound, size.at(p), lowest, size.at(p) + lowest) - first.at(p);
        return std::max<int64_t>((span + steps.at(p) - direction) / steps.at(p), 0) == length.at(p);
      });
  // Going backwards, the end counts from the axis's end, since it may lie before the first element.
  const Measure stop = first + length * steps - (direction > 0 ? Measure(0) : size);
  std::vector<Wire> inputs{x, sizes({start.value_or(first)}), sizes({end.value_or(stop)}), ints({axis})};
  if (steps != 1) inputs.push_back(sizes({steps}));
  return op("Slice", inputs);
}

Wire Emitter::pad(const Wire& x, const Measures& pads, const Wire& value) {
  if (std::ranges::count(pads, Measure(0)) == std::ssize(pads)) return x;
  const DType dtype = computed_in(x.dtype);
  return cast(op("Pad", {cast(x, dtype), sizes(pads), cast(cast(value, x.dtype), dtype)}), x.dtype);
}

Wire Emitter::range(const Measure& count) {
  return op("Range", {number(0, DType::int64), size(count), number(1, DType::int64)});
}

Wire Emitter::view(const Wire& x, const Measures& shape, const MeasuredView& view) {
  const Measures& a = view.attributes;
  if (view.kind == ViewKind::reshape) return reshape(x, shape, a);
  if (view.kind == ViewKind::broadcast) return expand(x, shape, a);
  if (view.kind == ViewKind::slice) return slice(x, a[0].fixed(), shape[a[0].fixed()], a[1], a[2], a[3]);
  if (view.kind == ViewKind::permute) {
    Ints axes;
    for (const Measure& axis : a) axes.push_back(axis.fixed());
    return transpose(x, axes);
  }
  const Wire starts = op("Unsqueeze", {op("Mul", {range(a[1]), size(a[2])}), ints({1})});
  return op("Gather", {x, op("Add", {starts, op("Mul", {range(a[3]), size(a[4])})})},
            {{"axis", a[0].fixed()}});
}

Wire Emitter::update(const Wire& base, const Measures& shape, std::span<const MeasuredView> views,
                     const Wire& replacement) {
  if (views.empty()) return replacement;
  const MeasuredView& first = views[0];
  const Measures& a = first.attributes;
  const Measures inner_shape = shape_after(first, shape);
  const Wire inner = update(view(base, shape, first), inner_shape, views.subspan(1), replacement);
  if (first.kind == ViewKind::reshape) return reshape(inner, inner_shape, shape);
  if (first.kind == ViewKind::permute) {
    Ints inverse(a.size());
    for (int64_t i = 0; i < std::ssize(a); ++i) inverse[a[i].fixed()] = i;
    return transpose(inner, inverse);
  }
  const int64_t axis = a[0].fixed();
  const Measure &size = shape[axis], end = a[1] + a[2];
  if (a[3] == 1) {
    std::vector<Wire> parts{inner};
    if (a[1] != 0) parts.insert(parts.begin(), slice(base, axis, size, 0, a[1]));
    if (end != size) parts.push_back(slice(base, axis, size, end, size - end));
    return parts.size() == 1 ? inner : op("Concat", parts, {{"axis", axis}});
  }
  Measures line(shape.size(), 1);
  line[axis] = a[2];
  const Wire places = reshape(slice(range(size), 0, size, a[1], a[2], a[3]), {a[2]}, line);
  return op("ScatterElements", {base, expand(places, line, inner_shape), inner}, {{"axis", axis}});
}

}  // namespace glassine::onnx
