// Reading by index, and adding by index, each of which is the other's gradient. The first attribute is the
// axis; a scatter's others are the shape of its result.
#include "runtime/ops/family.h"

namespace glassine {
namespace ops {

Value checked_indices(const Lowering& l, size_t input, Dim size) {
  const Value index = cast(l.values[input], DType::int64);
  const Value bound = l.builder.size(size);
  const bool is_signed = is_signed_integer(l.inputs[input].dtype);
  const Value position = is_signed ? select(index < 0, index + bound, index) : index;
  return l.builder.check((0 <= position) & (position < bound), index, position,
                         {l.op.name, l.op.arguments[input].name, size});
}

namespace {

void require_indices(const Call& call) {
  if (!is_integer(call.inputs[1].dtype)) call.reject_dtype(1, "integers");
}

// `shape` with the sizes of `middle` in place of one axis.
Dims spliced(const Dims& shape, int64_t axis, const Dims& middle) {
  Dims result(shape.begin(), shape.begin() + axis);
  result.append(middle.begin(), middle.end());
  result.append(shape.begin() + axis + 1, shape.end());
  return result;
}

// The flattened indices, repeated over the other axes of `shape`.
Value index_per_element(const Lowering& l, const Dims& shape, int64_t axis) {
  const Dim count = product(l.inputs[1].shape);
  const Value line =
      reshape(checked_indices(l, 1, shape[axis]), spliced(Dims(shape.size(), 1), axis, {count}));
  return broadcast(line, spliced(shape, axis, {count}));
}

Specs scattered(const Call& call) {
  return {{{call.attributes.begin() + 1, call.attributes.end()}, call.inputs[0].dtype}};
}

Value scatter_into_zeros(const Lowering& l, Value index) {
  const Value addend = reshape(l.operand(0), index.shape());
  return scatter(StoreKind::scatter_add, expand(l.builder.constant(0, addend.dtype()), l.results[0].shape),
                 index, addend, l.attribute(0));
}

constexpr std::array<Argument, kMaxArguments> kGatherArguments{{{"input"}, {"indices", Domain::index}}};

constexpr Op kGatherBackward{
    .name = "gather_backward",
    .arguments = kGatherArguments,
    .infer = scattered,
    .lower = [](const Lowering& l) -> Values {
      return {scatter_into_zeros(l, index_per_element(l, l.results[0].shape, l.attribute(0)))};
    },
    .gradient = [](Backward& b) { b.set(0, gather(b.grad(), b.input(1), b.attribute(0))); },
    .saves = saved_input(1),
    .takes = Takes::complex,
    .samples = "7x37 7|0 3 37; 5x19 19|1 5 3; 2x4x5 2x4|0 3 5; 5 -|0 3 5; 0x5 0|0 3 5",
};

constexpr Op kGather{
    .name = "gather",
    .arguments = kGatherArguments,
    .infer = [](const Call& c) -> Specs {
      require_indices(c);
      return {{spliced(c.inputs[0].shape, c.attribute(0), c.inputs[1].shape), c.inputs[0].dtype}};
    },
    .lower = [](const Lowering& l) -> Values {
      const int64_t axis = l.attribute(0);
      return {reshape(gather(l.values[0], index_per_element(l, l.inputs[0].shape, axis), axis),
                      l.results[0].shape)};
    },
    .gradient =
        [](Backward& b) {
          b.set(0,
                call(kGatherBackward, {b.grad(), b.input(1)}, with_shape(b.attribute(0), b.input_shape(0))));
        },
    .saves = saved_input(1),
    .takes = Takes::anything,
    .checks_values = true,
    .samples = "3x37 7|0; 5x3 19|1; 3x5 2x4|0; 2x3x5 4|1; 3x5 -|0; 3x5 0|0",
};

constexpr Op kGatherElementsBackward{
    .name = "gather_elements_backward",
    .arguments = kGatherArguments,
    .infer = scattered,
    .lower = [](const Lowering& l) -> Values {
      return {scatter_into_zeros(l, checked_indices(l, 1, l.results[0].shape[l.attribute(0)]))};
    },
    .gradient = [](Backward& b) { b.set(0, gather_elements(b.grad(), b.attribute(0), b.input(1))); },
    .saves = saved_input(1),
    .takes = Takes::complex,
    .samples = "7x37 7x37|0 3 37; 5x19 5x19|1 5 3; 4x1 4x1|1 5 3; 0x5 0x5|0 3 5",
};

constexpr Op kGatherElements{
    .name = "gather_elements",
    .arguments = kGatherArguments,
    .infer = [](const Call& c) -> Specs {
      require_indices(c);
      const Dims& source = c.inputs[0].shape;
      const Dims& shape = c.inputs[1].shape;
      bool fits = shape.size() == source.size();
      for (int64_t i = 0; fits && i < std::ssize(shape); ++i) {
        fits = i == c.attribute(0) || !is_less(source[i], shape[i]);
      }
      if (!fits)
        c.reject_shape(
            1, fmt::format("a shape no larger than {} off axis {}", to_string(source), c.attribute(0)));
      return {{shape, c.inputs[0].dtype}};
    },
    .lower = [](const Lowering& l) -> Values {
      return {gather(l.values[0], checked_indices(l, 1, l.inputs[0].shape[l.attribute(0)]), l.attribute(0))};
    },
    .gradient =
        [](Backward& b) {
          b.set(0, call(kGatherElementsBackward, {b.grad(), b.input(1)},
                        with_shape(b.attribute(0), b.input_shape(0))));
        },
    .saves = saved_input(1),
    .takes = Takes::anything,
    .checks_values = true,
    .samples = "3x37 7x37|0; 5x3 5x19|1; 5x3 4x1|1; 3x5 0x5|0",
};

}  // namespace

Family gather_family() {
  static constexpr std::array family{&kGather, &kGatherBackward, &kGatherElements, &kGatherElementsBackward};
  return family;
}

}  // namespace ops

Tensor gather(const Tensor& input, const Tensor& indices, int64_t axis) {
  return ops::call(ops::kGather, {input, indices}, {checked_axis("gather", "axis", axis, input.ndim())});
}

Tensor gather_elements(const Tensor& input, int64_t axis, const Tensor& indices) {
  return ops::call(ops::kGatherElements, {input, indices},
                   {checked_axis("gather_elements", "axis", axis, input.ndim())});
}

}  // namespace glassine
