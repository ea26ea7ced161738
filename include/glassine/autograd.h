// Reverse-mode gradients of functions. Tensor::backward runs on the same engine.
#pragma once

#include <functional>

#include "glassine/tensor.h"

namespace glassine {

// Whether this thread's ops note what a gradient needs.
bool is_grad_enabled();
void set_grad_enabled(bool enabled);

// Sets that mode for a scope.
class GradMode {
 public:
  explicit GradMode(bool enabled) : previous_(is_grad_enabled()) { set_grad_enabled(enabled); }
  ~GradMode() { set_grad_enabled(previous_); }
  GradMode(const GradMode&) = delete;
  GradMode& operator=(const GradMode&) = delete;

 private:
  bool previous_;
};

struct NoGrad : GradMode {
  NoGrad() : GradMode(false) {}
};

// The same memory, as a constant.
Tensor stop_gradient(const Tensor& input);

struct GradOptions {
  std::vector<int64_t> positions;  // The inputs to differentiate.
  Tensors weights;                 // Leaves that the function reaches by itself.
  bool has_aux = false;            // Differentiate the first output alone.
};

struct ValueAndGrad {
  Tensors values;
  Tensors input_grads;   // One per position.
  Tensors weight_grads;  // One per weight.
};

// Calls `function` and differentiates the sum of its outputs' elements. The results can be differentiated
// again when the call lies inside another one or an input requires a gradient; otherwise they are constants.
ValueAndGrad value_and_grad(const std::function<Tensors(const Tensors&)>& function, const Tensors& inputs,
                            const GradOptions& options);

// The usual case: the gradient of a loss by the weights.
ValueAndGrad value_and_grad(const std::function<Tensor()>& loss, const Tensors& weights);

}  // namespace glassine
