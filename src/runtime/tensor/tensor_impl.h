// What a Tensor handle points to.
#pragma once

#include "glassine/tensor.h"
#include "runtime/tensor/layout.h"
#include "runtime/tensor/storage.h"

namespace glassine {

namespace autograd {
class Hooks;
class Node;

// Where the gradient of a tensor goes; null for a constant.
using Edge = Ref<Node>;
}  // namespace autograd

// A tensor's description without its values.
struct Spec {
  Dims shape;
  DType dtype = DType::float32;
  bool is_number = false;  // It stands for a plain number, which promotes weakly.
};

// One view in the chain that leads from a storage's first tensor to another tensor on it. Strides say
// where elements lie; the chain says it in terms that gradients and graphs can follow.
struct ViewStep : detail::RefCounted {
  ViewStep(Ref<ViewStep> previous, View view, Shape source_shape);
  ~ViewStep() override;

  Ref<ViewStep> previous;
  View view;
  Shape source_shape;
  bool repeats;  // This or an earlier step is a broadcast, so the result cannot be written.
};

// Oldest first.
using ViewChain = SmallVector<const ViewStep*, 4>;

namespace detail {

struct TensorImpl : RefCounted {
  TensorImpl(Ref<Storage> storage, const Layout& layout, DType dtype)
      : storage(std::move(storage)), layout(layout), dtype(dtype) {}
  // Row-major, and laid out in place because every op makes one.
  TensorImpl(Ref<Storage> storage, const Dims& shape, DType dtype);

  std::byte* data() const { return storage->data() + layout.offset * item_size(dtype); }
  // The steps after `origin`, which is null for the storage's first tensor.
  ViewChain chain_from(const ViewStep* origin) const;

  Ref<Storage> storage;
  Layout layout;
  DType dtype;
  bool is_number = false;
  bool is_literal = false;  // The number 0 or 1 at every call, which a graph may therefore build in.
  Ref<ViewStep> view;

  // A view has no history of its own: it follows its base's, which writes through any view update.
  Tensor base;
  bool is_parameter = false;  // Even when frozen, it takes no history from what is written to it.
  autograd::Edge edge;
  uint64_t edge_version = 0;  // The storage's version that `edge` describes.
  // Of a tensor that is no op's result. They outlast its leaves, which freezing drops.
  std::shared_ptr<autograd::Hooks> hooks;
};

}  // namespace detail

using detail::TensorImpl;

[[noreturn]] void fail_undefined_tensor();

inline TensorImpl& Tensor::impl() const {
  if (!impl_) fail_undefined_tensor();
  return *impl_;
}

// Uninitialised and row-major.
Tensor allocate_tensor(const Shape& shape, DType dtype);

// The same elements, with no history.
Tensor alias_of(const TensorImpl& source);
inline Tensor alias_of(const Tensor& tensor) { return alias_of(tensor.impl()); }

// Rejects negative sizes, too many axes and too many elements.
void check_shape(std::string_view op, std::string_view arg, const Shape& shape);

// Counts a negative axis from the end, and rejects one outside `rank` axes.
int64_t checked_axis(std::string_view op, std::string_view arg, int64_t axis, int64_t rank);

// "a float32 tensor of shape [2, 3]".
std::string describe(const Tensor& tensor);

}  // namespace glassine
