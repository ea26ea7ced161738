#include "runtime/graph/builder.h"

#include <bit>

#include "base/fail.h"
#include "runtime/graph/complex.h"
#include "runtime/kernel/matmul.h"
#include "runtime/kernel/target.h"
#include "runtime/tensor/promotion.h"

namespace glassine::graph {
namespace {

using kernel::Opcode;

// Values of rank 0 stay as they are, so that a kernel computes them once, ahead of its loops.
NodeId fitted(Value x, const Dims& shape) { return x.rank() == 0 ? x.id : broadcast(x, shape).id; }

Dims without_ones(const Dims& shape) {
  Dims kept;
  for (const Dim size : shape) {
    if (size != 1) kept.push_back(size);
  }
  return kept;
}

}  // namespace

Dims Value::shape() const { return builder->node(*this).shape; }
DType Value::dtype() const { return builder->node(*this).dtype; }
int64_t Value::rank() const { return std::ssize(builder->node(*this).shape); }

Value Builder::add(Node node) {
  node.label = label_;
  node.stretch = stretch_;
  if (node.kind != NodeKind::input) node.call = call_;
  graph_.nodes.push_back(std::move(node));
  return {this, static_cast<NodeId>(graph_.nodes.size() - 1)};
}

Value Builder::constant(double value, DType dtype) {
  if (is_complex(dtype)) return cast(constant(value, part_of(dtype)), dtype);
  const int64_t bits = is_floating(dtype) ? std::bit_cast<int64_t>(value) : static_cast<int64_t>(value);
  return add({.kind = NodeKind::constant, .dtype = dtype, .immediate = bits});
}

Value Builder::blank(const Dims& shape, DType dtype) { return add({NodeKind::blank, dtype, shape}); }

Value Builder::iota(Dim size) {
  return add({.kind = NodeKind::iota, .dtype = DType::int64, .shape = {size}});
}

Value Builder::size(Dim size) {
  return reshape(view(iota(size + 1), {ViewKind::slice, {0, size, 1, 1}}), {});
}

Value Builder::check(Value is_valid, Value index, Value result, const IndexCheck& words) {
  graph_.checks.emplace_back(words).call = call_;
  return add({NodeKind::check,
              result.dtype(),
              result.shape(),
              {is_valid.id, index.id, result.id},
              std::ssize(graph_.checks) - 1});
}

Value Term::beside(const Term& other) const {
  return value_.builder ? value_ : other.value_.builder->constant(number_, other.value_.dtype());
}

std::optional<Dims> broadcast_shapes(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    Dim& size = result[result.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (shorter[i] != 1 && shorter[i] != size) return std::nullopt;
  }
  return result;
}

Value map(Opcode opcode, Values arguments, int64_t immediate) {
  const DType dtype = arguments.back().dtype();
  GLASSINE_ASSERT(opcode == Opcode::select || !is_half(dtype));
  const bool takes_apart = opcode == Opcode::real || opcode == Opcode::imaginary;
  if (is_complex(dtype) && opcode != Opcode::select && !takes_apart) return map_complex(opcode, arguments);
  Node node{.kind = NodeKind::map, .dtype = dtype, .immediate = immediate, .opcode = opcode};
  if (opcode >= Opcode::equal && opcode <= Opcode::less_equal) node.dtype = DType::bool_;
  if (takes_apart) node.dtype = part_of(dtype);
  if (opcode == Opcode::complex) node.dtype = complex_of(dtype);
  for (const Value& argument : arguments) node.shape = broadcast_shapes(node.shape, argument.shape()).value();
  for (const Value& argument : arguments) node.arguments.push_back(fitted(argument, node.shape));
  return arguments[0].builder->add(std::move(node));
}

Value binary(Opcode opcode, const Term& a, const Term& b) { return map(opcode, {a.beside(b), b.beside(a)}); }

Value select(Value condition, const Term& a, const Term& b) {
  return map(Opcode::select, {condition, a.beside(b), b.beside(a)});
}

Value cast(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (is_complex(x.dtype()) || is_complex(dtype)) return cast_complex(x, dtype);
  return x.builder->add({NodeKind::map, dtype, x.shape(), {x.id}, 0, Opcode::cast});
}

Value expand(Value x, const Dims& shape) {
  return x.builder->add({NodeKind::map, x.dtype(), shape, {fitted(x, shape)}});
}

Value view(Value x, const View& view) {
  const Node source = x.builder->node(x);
  const bool sets_shape = view.kind == ViewKind::reshape || view.kind == ViewKind::broadcast;
  if (sets_shape && view.attributes == source.shape) return x;
  // Converting a repeated element again is cheaper than a kernel of its own.
  if (view.kind == ViewKind::broadcast && source.kind == NodeKind::map && source.opcode == Opcode::cast) {
    return cast(graph::view({x.builder, source.arguments[0]}, view), source.dtype);
  }
  return x.builder->add({.kind = NodeKind::view,
                         .dtype = source.dtype,
                         .shape = shape_after(view, source.shape),
                         .arguments = {x.id},
                         .view = view});
}

Value transpose(Value x) {
  Attributes axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) axes.push_back(axis);
  std::swap(axes[axes.size() - 2], axes.back());
  return view(x, {ViewKind::permute, axes});
}

Value positions(Builder& builder, const Dims& shape, int64_t axis) {
  Dims line(shape.size(), 1);
  line[axis] = shape[axis];
  return reshape(builder.iota(shape[axis]), line);
}

Value reduce(kernel::StoreKind kind, Value x, uint32_t axes) {
  GLASSINE_ASSERT(!is_half(x.dtype()));
  if (axes == 0) return x;
  if (is_complex(x.dtype())) return complex(reduce(kind, real(x), axes), reduce(kind, imaginary(x), axes));
  Dims shape = x.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axes >> axis & 1) shape[axis] = 1;
  }
  return x.builder->add({.kind = NodeKind::reduce,
                         .dtype = x.dtype(),
                         .shape = shape,
                         .arguments = {x.id},
                         .immediate = axes,
                         .store = kind});
}

Value gather(Value source, Value index, int64_t axis) {
  return source.builder->add({NodeKind::gather, source.dtype(), index.shape(), {source.id, index.id}, axis});
}

Value scatter(kernel::StoreKind kind, Value base, Value index, Value value, int64_t axis) {
  if (kind == kernel::StoreKind::scatter_add && is_complex(base.dtype())) {
    return complex(scatter(kind, real(base), index, real(value), axis),
                   scatter(kind, imaginary(base), index, imaginary(value), axis));
  }
  GLASSINE_ASSERT(kind == kernel::StoreKind::scatter || !is_half(base.dtype()));
  return base.builder->add({NodeKind::scatter,
                            base.dtype(),
                            base.shape(),
                            {base.id, index.id, value.id},
                            axis,
                            Opcode::copy,
                            kind});
}

Value update(Value base, std::span<const View> views, Value replacement) {
  // One node takes the views that any strides can follow. What lies past a real reshape is updated apart
  // and put back as a whole.
  Value target = base;
  for (size_t i = 0; i < views.size(); ++i) {
    const Value next = view(target, views[i]);
    if (views[i].kind == ViewKind::reshape && without_ones(next.shape()) != without_ones(target.shape())) {
      replacement = reshape(update(next, views.subspan(i + 1), replacement), target.shape());
      break;
    }
    target = next;
  }
  if (target.id == base.id) return expand(replacement, base.shape());
  return base.builder->add({NodeKind::update,
                            base.dtype(),
                            base.shape(),
                            {base.id, target.id, fitted(replacement, target.shape())}});
}

Values call(const kernel::RoutineKind& routine, const Values& inputs, const Attributes& attributes,
            std::span<const ResultType> results) {
  Node node{.kind = NodeKind::call, .routine = &routine, .attributes = attributes};
  for (const Value& input : inputs) node.arguments.push_back(input.id);
  Values values;
  for (const ResultType& result : results) {
    node.shape = result.shape;
    node.dtype = result.dtype;
    values.push_back(inputs[0].builder->add(node));
    node = {.kind = NodeKind::extra_result, .arguments = {values[0].id}};
  }
  return values;
}

Value matmul(Value left, Value right) {
  if (is_complex(left.dtype())) {
    const Value a = real(left), b = imaginary(left), c = real(right), d = imaginary(right);
    return complex(matmul(a, c) - matmul(b, d), matmul(a, d) + matmul(b, c));
  }
  const bool is_native = left.dtype() == DType::bfloat16 && kernel::host_target().has_bfloat16();
  if (is_half(left.dtype()) && !is_native) {
    // A product reads a transpose where it lies, but a cast would gather it.
    const auto widen = [](Value x) {
      const Node node = x.builder->node(x);
      if (node.kind != NodeKind::view || node.view.kind != ViewKind::permute) return cast(x, DType::float32);
      return view(cast({x.builder, node.arguments[0]}, DType::float32), node.view);
    };
    return matmul(widen(left), widen(right));
  }
  const Dims a = left.shape();
  const Dims b = right.shape();
  const Dims batch = broadcast_shapes({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2}).value();
  const Dim m = a[a.size() - 2], k = a.back(), n = b.back();
  const auto batched = [&](std::initializer_list<Dim> sizes) {
    Dims shape = batch;
    shape.append(sizes.begin(), sizes.end());
    return shape;
  };
  // A batch against one matrix is a single, taller product.
  if (a.size() > 2 && b.size() == 2) {
    return reshape(matmul(reshape(left, {product(batch) * m, k}), right), batched({m, n}));
  }
  left = broadcast(left, batched({m, k}));
  right = broadcast(right, batched({k, n}));
  if (is_floating(left.dtype()))
    return call(kernel::kMatmul, {left, right}, {}, {{batched({m, n}), widened(left.dtype())}})[0];
  // The products of integers fuse into the sum, and are never stored.
  const Value products = reshape(left, batched({m, k, 1})) * reshape(right, batched({1, k, n}));
  return reshape(reduce(kernel::StoreKind::sum, products, 2U << batch.size()), batched({m, n}));
}

}  // namespace glassine::graph
