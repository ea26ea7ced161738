// The sum of the gradients that reach one tensor. Some terms wait for others, with which they cost less.
#pragma once

#include "runtime/autograd/node.h"

namespace glassine::autograd {

class GradientSum {
 public:
  void add(const Tensor& grad);
  // The gradient of a slice. Slices that make up the tensor are joined, with no zeros to fill or add.
  void add_slice(const Node& slice, const Tensor& grad);
  // The transpose of `left` times `right`. A weight that serves many steps gets a few deep products in the
  // place of many shallow ones, each of which would pass over all of it.
  void add_product(const Tensor& left, const Tensor& right);
  bool has_waiting_terms() const { return !slices_.empty() || !lefts_.empty(); }
  // Adds what is still waiting.
  void settle();
  Tensor take();

 private:
  struct Slice {
    int64_t axis, first, count, step;
    Tensor grad;
  };

  void settle_slices();
  void settle_products();

  Tensor sum_;
  bool is_private_ = false;  // Nothing else has seen the sum, so it may be added to in place.
  const Shape* shape_ = nullptr;
  std::vector<Slice> slices_;
  Tensors lefts_, rights_;
  int64_t sliced_elements_ = 0, factor_elements_ = 0;
};

}  // namespace glassine::autograd
