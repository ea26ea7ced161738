// Max pooling. Its images have the channels last, and its attributes are a PooledAxis for each axis.
#include "runtime/ops/compose.h"
#include "runtime/ops/view.h"
#include "runtime/ops/window.h"

namespace glassine {
namespace ops {
namespace {

struct PooledAxis {
  Dim taps, stride, dilation, before, count, size;
};
constexpr size_t kFields = 6;

SmallVector<PooledAxis, 3> pooled_axes(const Attributes& attributes) {
  SmallVector<PooledAxis, 3> axes;
  for (const Dim* a = attributes.begin(); a != attributes.end(); a += kFields)
    axes.push_back({a[0], a[1], a[2], a[3], a[4], a[5]});
  return axes;
}

Dims image_shape(const Call& call, Dim PooledAxis::* length) {
  Dims shape{call.inputs[0].shape[0]};
  for (const PooledAxis& axis : pooled_axes(call.attributes)) shape.push_back(axis.*length);
  shape.push_back(call.inputs[0].shape.back());
  return shape;
}

// [batch, count, taps, count, taps, ..., channels].
Value windows_of(const Lowering& l) {
  const auto axes = pooled_axes(l.attributes);
  Value x = cast(l.values[0], widened(l.inputs[0].dtype));
  Dims padded = x.shape();
  std::vector<View> middle;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const PooledAxis& a = axes[i];
    const Dim needed = (a.count + -1) * a.stride + (a.taps + -1) * a.dilation + 1;
    padded[i + 1] = is_less(a.before + a.size, needed) ? needed : a.before + a.size;
    middle.push_back({ViewKind::slice, {i + 1, a.before, a.size, 1}});
  }
  if (padded != x.shape()) x = update(expand(l.builder.constant(-INFINITY, x.dtype()), padded), middle, x);
  for (int64_t i = std::ssize(axes); i-- > 0;) {
    x = view(x, {ViewKind::window, {i + 1, axes[i].count, axes[i].stride, axes[i].taps, axes[i].dilation}});
  }
  return x;
}

constexpr double kNowhere = INT32_MAX;

// Each tap's place among the image's flattened positions, in a shape that broadcasts to the windows'.
Value tap_positions(const Lowering& l, const Dims& windows) {
  Value flat = l.builder.constant(0, DType::int64);
  Value is_inside = l.builder.constant(1, DType::bool_);
  int64_t axis = 1;
  for (const PooledAxis& a : pooled_axes(l.attributes)) {
    const Value place = positions(l.builder, windows, axis) * l.builder.size(a.stride) +
                        positions(l.builder, windows, axis + 1) * l.builder.size(a.dilation) -
                        l.builder.size(a.before);
    is_inside = is_inside & (0 <= place) & (place < l.builder.size(a.size));
    flat = flat * l.builder.size(a.size) + place;
    axis += 2;
  }
  return expand(cast(select(is_inside, flat, kNowhere), DType::int32), flat.shape());
}

uint32_t tap_axes(Value windows) { return 0b1010100U & ((1U << (windows.rank() - 1)) - 1); }

template <bool wants_indices>
Values lower_pool(const Lowering& l) {
  const Value windows = windows_of(l);
  const Value largest = reduce(StoreKind::max, windows, tap_axes(windows));
  Values results{reshape(largest, l.results[0].shape)};
  if (!wants_indices) return results;
  const Value wins = is_equal(windows, largest) | differs(windows, windows);
  const Value first =
      reduce(StoreKind::min, select(wins, tap_positions(l, windows.shape()), kNowhere), tap_axes(windows));
  results.push_back(reshape(first, l.results[0].shape));
  return results;
}

Dims as_lines(const Dims& image) {
  return {image[0], product(Dims(image.begin() + 1, image.end() - 1)), image.back()};
}

Values lower_pool_backward(const Lowering& l) {
  const auto axes = pooled_axes(l.attributes);
  const Value grad = l.operand(0), index = l.values[1];
  const auto tiles = [](const PooledAxis& a) {
    return a.taps == a.stride && a.dilation == 1 && a.before == 0 && a.count * a.taps == a.size;
  };
  if (!std::ranges::all_of(axes, tiles)) {
    const Value zero = expand(l.builder.constant(0, grad.dtype()), as_lines(l.results[0].shape));
    const Value lines = reshape(cast(index, DType::int64), as_lines(grad.shape()));
    return {reshape(scatter(StoreKind::scatter_add, zero, lines, reshape(grad, lines.shape()), 1),
                    l.results[0].shape)};
  }
  // Each element lies in one window, so it can look for its own gradient.
  Dims windows{grad.shape()[0]}, pooled = windows;
  for (const PooledAxis& a : axes) {
    for (const Dim size : {a.count, a.taps}) windows.push_back(size);
    for (const Dim size : {a.count, Dim(1)}) pooled.push_back(size);
  }
  for (Dims* shape : {&windows, &pooled}) shape->push_back(grad.shape().back());
  const Value won = is_equal(reshape(cast(index, DType::int32), pooled), tap_positions(l, windows));
  return {reshape(select(won, reshape(l.values[0], pooled), 0), l.results[0].shape)};
}

constexpr Op kBackward{
    .name = "max_pool_backward",
    .arguments = {{{"grad"}, {"indices", Domain::index}}},
    .infer = [](const Call& c) -> Specs { return {{image_shape(c, &PooledAxis::size), c.inputs[0].dtype}}; },
    .lower = lower_pool_backward,
    .gradient =
        [](Backward& b) {
          const Tensor lines = gather_elements(flatten(b.grad(), 1, -2), 1, flatten(b.input(1), 1, -2));
          b.set(0, reshape(lines, b.input_shape(0)));
        },
    .saves = saved_input(1),
    .samples = "2x1x19 2x1x19|3 3 1 0 1 3; 2x3x5 2x3x5|3 1 1 1 3 3",
};

constexpr std::string_view kPoolSamples =
    "2x4x6x19|2 2 1 0 2 4 3 3 1 0 2 6; 2x5x3|3 2 1 1 3 5; 1x6x4x2|2 1 2 0 4 6 3 2 1 0 2 4; 0x4x3|2 2 1 0 2 4";

constexpr Op kPool{
    .name = "max_pool",
    .arguments = kInput,
    .infer = [](const Call& c) -> Specs { return {{image_shape(c, &PooledAxis::count), c.inputs[0].dtype}}; },
    .lower = lower_pool<false>,
    .no_gradient = "max_pool_with_indices stands in where one is due",
    .samples = kPoolSamples,
};

constexpr Op kPoolWithIndices{
    .name = "max_pool_with_indices",
    .arguments = kInput,
    .infer = [](const Call& c) -> Specs {
      const Dims shape = image_shape(c, &PooledAxis::count);
      return {{shape, c.inputs[0].dtype}, {shape, DType::int32}};
    },
    .lower = lower_pool<true>,
    .gradient =
        [](Backward& b) { b.set(0, call(kBackward, {contiguous(b.grad()), b.result(1)}, b.attributes())); },
    .saves = saved_result(1),
    .samples = kPoolSamples,
};

}  // namespace

Family pooling_family() {
  static constexpr std::array family{&kPool, &kPoolWithIndices, &kBackward};
  return family;
}

}  // namespace ops

Extremes max_pool(const Tensor& input, const Shape& kernel, const Window& window, bool ceil_mode,
                  bool wants_indices) {
  using namespace ops;
  constexpr std::string_view kName = kPool.name;
  require_floats(kName, "input", input);
  const WindowAxes axes = window_axes(kName, input, kernel, window);
  if (product(Shape(input.shape().begin() + 2, input.shape().end())) >= INT32_MAX) {
    fail({kName, "input", describe(input), "fewer than 2^31 positions"});
  }
  Attributes attributes;
  for (size_t i = 0; i < axes.size(); ++i) {
    const WindowAxis& a = axes[i];
    const int64_t count = window_count(kName, input, i, a, ceil_mode), size = input.shape()[i + 2];
    // The backward pass trusts the indices, so every window must hold an element.
    const bool is_blind = a.before >= a.reach() || (count - 1) * a.stride >= a.before + size ||
                          (a.dilation > size && a.before > 0);
    if (is_blind)
      fail({kName, "padding", to_string(window.padding), "little enough that every window holds an element"});
    for (const int64_t number : {a.taps, a.stride, a.dilation, a.before, count, size})
      attributes.push_back(number);
  }
  const bool needs_indices = wants_indices || (is_grad_enabled() && input.requires_grad());
  const Results results =
      call_all(needs_indices ? kPoolWithIndices : kPool, std::array{channels_last(input)}, attributes);
  return {channels_first(results[0]),
          wants_indices ? channels_first(cast(results[1], DType::int64)) : Tensor()};
}

}  // namespace glassine
