#include "runtime/autograd/gradient_sum.h"

#include "glassine/ops.h"
#include "runtime/ops/view.h"

namespace glassine::autograd {
namespace {

// Bounds the graph of one concatenation.
constexpr size_t kMostWaiting = 256;
// Waiting factors take at most so many times the memory of their product.
constexpr int64_t kMostFactorsPerProduct = 4;

}  // namespace

void GradientSum::add(const Tensor& grad) {
  is_private_ = sum_.defined();
  sum_ = sum_.defined() ? sum_ + grad : grad;
}

void GradientSum::add_slice(const Node& slice, const Tensor& grad) {
  const Attributes& a = slice.attributes;
  shape_ = &slice.inputs[0].shape;
  slices_.push_back({a[0].value(), a[1].value(), a[2].value(), a[3].value(), grad});
  sliced_elements_ += grad.numel();
  if (is_private_ || sliced_elements_ >= product(*shape_) || slices_.size() == kMostWaiting) settle_slices();
}

void GradientSum::settle_slices() {
  if (slices_.empty()) return;
  std::vector<Slice> slices = std::exchange(slices_, {});
  sliced_elements_ = 0;
  std::vector<const Slice*> in_order;
  in_order.reserve(slices.size());
  for (const Slice& slice : slices) in_order.push_back(&slice);
  std::ranges::sort(in_order, {}, &Slice::first);
  const int64_t axis = slices[0].axis;
  int64_t end = 0;
  Tensors parts;
  for (const Slice* slice : in_order) {
    if (slice->axis != axis || slice->step != 1 || slice->first != end) break;
    end += slice->count;
    parts.push_back(slice->grad);
  }
  if (!is_private_ && parts.size() > 1 && parts.size() == slices.size() && end == (*shape_)[axis])
    return add(concat(parts, axis));

  // A tensor cut into n parts would otherwise cost n gradients of its whole size.
  if (!is_private_) sum_ = sum_.defined() ? clone(sum_) : zeros(*shape_, slices[0].grad.dtype());
  is_private_ = true;
  for (const Slice& s : slices)
    add_(ops::make_view(sum_, {ViewKind::slice, {s.axis, s.first, s.count, s.step}}), s.grad);
}

void GradientSum::add_product(const Tensor& left, const Tensor& right) {
  lefts_.push_back(left);
  rights_.push_back(right);
  factor_elements_ += left.numel() + right.numel();
  if (factor_elements_ >= kMostFactorsPerProduct * left.dim(1) * right.dim(1) ||
      lefts_.size() == kMostWaiting)
    settle_products();
}

void GradientSum::settle_products() {
  if (lefts_.empty()) return;
  const auto joined = [](const Tensors& parts) { return parts.size() == 1 ? parts[0] : concat(parts, 0); };
  const Tensor left = joined(std::exchange(lefts_, {})), right = joined(std::exchange(rights_, {}));
  factor_elements_ = 0;
  add(matmul(swapaxes(left, 0, 1), right));
}

void GradientSum::settle() {
  settle_slices();
  settle_products();
}

Tensor GradientSum::take() {
  settle();
  is_private_ = false;
  return std::exchange(sum_, {});
}

}  // namespace glassine::autograd
