// Operators that make, arrange or pick elements.
#include "runtime/onnx/import/operator.h"
#include "runtime/tensor/tensor_impl.h"

namespace glassine::onnx {
namespace {

using In = const Invocation&;

Tensors constant(In in) {
  if (const auto* value = in.find<Tensor>("value")) return {*value};
  if (const auto* value = in.find<int64_t>("value_int")) return {Tensor::from_vector(Ints{*value}, {})};
  if (const auto* value = in.find<float>("value_float")) return {Tensor::from_vector(Floats{*value}, {})};
  if (const auto* values = in.find<Ints>("value_ints")) return {tensor_of(*values)};
  const auto& values = in.required<Floats>("value_floats");
  return {Tensor::from_vector(values, {std::ssize(values)})};
}

Tensors constant_of_shape(In in) {
  const auto* value = in.find<Tensor>("value");
  return {value ? full(in.ints(0), reshape(*value, {})) : zeros(in.ints(0))};
}

Tensors range(In in) {
  const auto bound = [&](size_t i) {
    return is_floating(in[0].dtype()) ? Operand(in.number<double>(i)) : Operand(in.number<int64_t>(i));
  };
  return {arange(bound(0), bound(1), bound(2), in[0].dtype())};
}

Tensors shape_of(In in) {
  const Shape& shape = in[0].shape();
  const auto bound = [rank = in[0].ndim()](int64_t i) {
    return std::clamp<int64_t>(i < 0 ? i + rank : i, 0, rank);
  };
  const int64_t first = bound(in.integer("start", 0));
  return {tensor_of(
      {shape.begin() + first, shape.begin() + std::max(first, bound(in.integer("end", INT64_MAX)))})};
}

Tensors reshaped(In in) {
  Shape shape = in.ints(1);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 0 && !in.flag("allowzero")) shape[i] = in[0].dim(static_cast<int64_t>(i));
  }
  // An empty batch that is copied says nothing against the other sizes, which then decide the -1.
  if (std::ranges::count(shape, -1) == 1 && std::ranges::count(shape, 0) > 0 && !in.flag("allowzero")) {
    Shape source = in[0].shape(), target = shape;
    std::ranges::replace(source, 0, 1);
    std::ranges::replace(target, 0, 1);
    const auto open = std::ranges::find(shape, -1) - shape.begin();
    shape[open] = reshape(broadcast_to(zeros({}), source), target).dim(open);
  }
  return {reshape(in[0], shape)};
}

Tensors flattened(In in) {
  const Shape& shape = in[0].shape();
  const int64_t axis = in.integer("axis", 1) == in[0].ndim() ? in[0].ndim() : in.axis_or(1);
  const int64_t* cut = shape.begin() + axis;
  return {reshape(in[0], {product(Shape(shape.begin(), cut)), product(Shape(cut, shape.end()))})};
}

Tensors unsqueezed(In in) {
  Axes axes = in.ints(1, "axes");
  for (int64_t& axis : axes) axis = in.axis(axis, in[0].ndim() + std::ssize(axes));
  std::ranges::sort(axes);
  Tensor x = in[0];
  for (const int64_t axis : axes) x = unsqueeze(x, axis);
  return {x};
}

Tensors transposed(In in) {
  Axes reversed;
  for (int64_t axis = in[0].ndim(); axis-- > 0;) reversed.push_back(axis);
  return {permute(in[0], in.list("perm", reversed))};
}

Tensors expanded(In in) {
  Shape shape = in.ints(1);
  while (std::ssize(shape) < in[0].ndim()) shape.insert(0, 1);
  for (int64_t i = 1; i <= in[0].ndim(); ++i) {
    if (shape[shape.size() - i] == 1) shape[shape.size() - i] = in[0].dim(-i);
  }
  return {broadcast_to(in[0], shape)};
}

Tensors sliced(In in) {
  const Shape starts = in.ints(1, "starts"), ends = in.ints(2, "ends"), axes = in.ints(3, "axes");
  const Shape steps = in.has(4) ? in.ints(4) : Shape(starts.size(), 1);
  in.require(ends.size() == starts.size() && steps.size() == starts.size() &&
                 (axes.empty() || axes.size() == starts.size()),
             "its starts, ends, axes and steps differ in length");
  Tensor x = in[0];
  for (int64_t i = 0; i < std::ssize(starts); ++i) {
    const int64_t axis = in.axis(axes.empty() ? i : axes[i], x.ndim());
    // Unlike Python, ONNX starts a backward slice at the first element at the earliest.
    x = slice(x, axis, std::max(starts[i], -x.dim(axis)), ends[i], steps[i]);
  }
  return {x};
}

Tensors split(In in) {
  const int64_t axis = in.axis_or(0), size = in[0].dim(axis), count = std::ssize(in.node.outputs);
  Shape lengths = in.ints(1, "split");
  in.require(count > 0 && in.integer("num_outputs", count) == count,
             "its num_outputs is not that of its outputs");
  for (int64_t left = size; lengths.empty() || (std::ssize(lengths) < count && !in.has(1));) {
    lengths.push_back(std::min(left, (size + count - 1) / count));
    left -= lengths.back();
  }
  Tensors parts;
  int64_t first = 0;
  for (const int64_t length : lengths) {
    in.require(length >= 0 && length <= size - first, "its lengths do not add up to the axis");
    parts.push_back(slice(in[0], axis, first, first + length));
    first += length;
  }
  in.require(first == size, "its lengths do not add up to the axis");
  return parts;
}

Tensors padded(In in) {
  const Shape pads = in.ints(1, "pads");
  const int64_t rank = in[0].ndim(), count = std::ssize(pads) / 2;
  const Axes axes = in.has(3) ? in.ints(3) : Axes();
  in.require(std::ssize(pads) == 2 * (in.has(3) ? std::ssize(axes) : rank), "it needs two pads per axis");
  Shape padding(2 * rank, 0);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t from_end = rank - 1 - (axes.empty() ? i : in.axis(axes[i], rank));
    padding[2 * from_end] = pads[i];
    padding[2 * from_end + 1] = pads[count + i];
  }
  in.require(std::ranges::all_of(pads, [](int64_t n) { return n > -Dim::kLimit && n < Dim::kLimit; }),
             "its pads are too large");
  const auto mode = static_cast<PadMode>(in.choice("mode", {"constant", "reflect", "edge", "wrap"}));
  const Operand value = in.has(2) ? Operand(reshape(in[2], {})) : Operand(in.real("value", 0));
  if (std::ranges::none_of(pads, [](int64_t n) { return n < 0; })) return {pad(in[0], padding, mode, value)};
  // A cut may reach into a constant padding, but the other modes repeat only what it leaves.
  Shape cuts = padding;
  for (int64_t& n : cuts) n = std::min<int64_t>(n, 0);
  for (int64_t& n : padding) n = std::max<int64_t>(n, 0);
  return {mode == PadMode::constant ? pad(pad(in[0], padding, mode, value), cuts)
                                    : pad(pad(in[0], cuts), padding, mode)};
}

// The last axis of `indices` as one tensor per indexed axis.
Tensors coordinates(In in, const Tensor& indices) {
  in.require(indices.ndim() > 0 && indices.dim(-1) <= in[0].ndim(),
             "its indices name more axes than there are");
  Tensors parts;
  for (int64_t i = 0; i < indices.dim(-1); ++i) parts.push_back(select(indices, -1, i));
  return parts;
}

Tensors gather_points(In in) {
  const int64_t batch_axes = in.integer("batch_dims", 0);
  in.require(batch_axes >= 0 && batch_axes < in[1].ndim(), "its batch_dims is out of range");
  Tensors indices = coordinates(in, in[1]);
  for (int64_t axis = batch_axes; axis-- > 0;) {
    Shape shape(in[1].ndim() - 1, 1);
    shape[axis] = in[1].dim(axis);
    indices.insert(indices.begin(), reshape(arange(0, shape[axis]), shape));
  }
  return {index(in[0], indices)};
}

bool adds(In in) { return in.choice("reduction", {"none", "add"}) == 1; }

Tensors scatter_points(In in) {
  const Tensor result = clone(in[0]);
  index_put_(result, coordinates(in, in[1]), in[2], adds(in));
  return {result};
}

Tensors scatter_elements(In in) { return {scatter(in[0], in.axis_or(0), in[1], in[2], adds(in))}; }

Tensors one_hot(In in) {
  const auto depth = in.number<int64_t>(1);
  const Tensor given = unsqueeze(cast(in[0], DType::int64), -1);
  const Tensor is_hot = equal(where(less(given, 0), given + depth, given), arange(0, depth));
  return {movedim(where(is_hot, select(in[2], 0, 1), select(in[2], 0, 0)), -1, in.integer("axis", -1))};
}

Tensors triangle(In in) {
  const int64_t diagonal = in.has(1) ? in.number<int64_t>(1) : 0;
  return {(in.flag("upper", true) ? triu : tril)(in[0], diagonal)};
}

Tensors eye_like(In in) {
  const Tensor lead = arange(0, in[0].dim(1)) - unsqueeze(arange(0, in[0].dim(0)), 1);
  return {
      cast(equal(lead, in.integer("k", 0)), dtype_of_code(in.integer("dtype", *type_code(in[0].dtype()))))};
}

int64_t block_size(In in) {
  const int64_t size = in.required<int64_t>("blocksize");
  in.require(size >= 1 && size <= 1 << 15 && in[0].ndim() == 4, "it needs an image and a small blocksize");
  return size;
}

Tensors depth_to_space(In in) {
  const int64_t b = block_size(in), n = in[0].dim(0), c = in[0].dim(1) / (b * b), h = in[0].dim(2),
                w = in[0].dim(3);
  const Tensor blocks = in.choice("mode", {"DCR", "CRD"}) == 0
                            ? permute(reshape(in[0], {n, b, b, c, h, w}), {0, 3, 4, 1, 5, 2})
                            : permute(reshape(in[0], {n, c, b, b, h, w}), {0, 1, 4, 2, 5, 3});
  return {flatten(flatten(blocks, 4, 5), 2, 3)};
}

Tensors space_to_depth(In in) {
  const int64_t b = block_size(in);
  const Tensor blocks =
      reshape(in[0], {in[0].dim(0), in[0].dim(1), in[0].dim(2) / b, b, in[0].dim(3) / b, b});
  return {flatten(permute(blocks, {0, 3, 5, 1, 2, 4}), 1, 3)};
}

constexpr Operator kShapeOperators[] = {
    {"Concat", "axis", [](In in) -> Tensors { return {concat(in.inputs, in.axis_or(0))}; }},
    {"Constant", "value value_float value_floats value_int value_ints", constant},
    {"ConstantOfShape", "value", constant_of_shape},
    {"DepthToSpace", "blocksize mode", depth_to_space},
    {"Expand", "", expanded},
    {"EyeLike", "dtype k", eye_like},
    {"Flatten", "axis", flattened},
    {"Gather", "axis", [](In in) -> Tensors { return {gather(in[0], in[1], in.axis_or(0))}; }},
    {"GatherElements", "axis",
     [](In in) -> Tensors { return {gather_elements(in[0], in.axis_or(0), in[1])}; }},
    {"GatherND", "batch_dims", gather_points},
    {"Identity", "", [](In in) -> Tensors { return {in[0]}; }},
    {"NonZero", "", [](In in) -> Tensors { return {swapaxes(nonzero(in[0]), 0, 1)}; }},
    {"OneHot", "axis", one_hot},
    {"Pad", "mode pads value", padded},
    {"Range", "", range},
    {"Reshape", "allowzero", reshaped},
    {"Scatter", "axis", scatter_elements},
    {"ScatterElements", "axis reduction", scatter_elements},
    {"ScatterND", "reduction", scatter_points},
    {"Shape", "start end", shape_of},
    {"Size", "", [](In in) -> Tensors { return {Tensor::from_vector(Ints{in[0].numel()}, {})}; }},
    {"Slice", "axes ends starts", sliced},
    {"SpaceToDepth", "blocksize", space_to_depth},
    {"Split", "axis num_outputs split", split},
    {"Squeeze", "axes", [](In in) -> Tensors { return {squeeze(in[0], in.ints(1, "axes"))}; }},
    {"Tile", "", [](In in) -> Tensors { return {tile(in[0], in.ints(1))}; }},
    {"Transpose", "perm", transposed},
    {"Trilu", "upper", triangle},
    {"Unsqueeze", "axes", unsqueezed},
};

}  // namespace

Operators shape_operators() { return kShapeOperators; }

}  // namespace glassine::onnx
