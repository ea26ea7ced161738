#include "runtime/autograd/hooks.h"

#include "base/fail.h"
#include "glassine/ops.h"
#include "runtime/autograd/history.h"
#include "runtime/graph/capture.h"
#include "runtime/ops/copy.h"

namespace glassine {
namespace autograd {

uint64_t Hooks::add(GradientHook hook) {
  const std::lock_guard guard(mutex_);
  hooks_.emplace(next_id_, std::make_shared<GradientHook>(std::move(hook)));
  return next_id_++;
}

void Hooks::remove(uint64_t id) {
  std::unique_lock guard(mutex_);
  const auto removed = hooks_.extract(id);
  guard.unlock();
}

Tensor Hooks::run(Tensor grad) {
  std::unique_lock guard(mutex_);
  const auto hooks = hooks_;
  guard.unlock();
  // The gradient may be a broadcast, or another tensor's too, and a hook may change it in place.
  if (!hooks.empty()) grad = clone(grad);
  for (const auto& [id, hook] : hooks) {
    const Tensor replacement = (*hook)(grad);
    if (!replacement.defined()) continue;
    if (replacement.shape() != grad.shape()) {
      fail({"register_hook", "hook", "a hook that returns " + describe(replacement),
            "the gradient's shape " + to_string(grad.shape())});
    }
    grad = cast(replacement, grad.dtype());
  }
  return grad;
}

}  // namespace autograd

void HookHandle::remove() const {
  graph::outdate_replays();
  if (const std::shared_ptr<void> hooks = hooks_.lock())
    static_cast<autograd::Hooks*>(hooks.get())->remove(id_);
}

HookHandle register_hook(const Tensor& tensor, GradientHook hook) {
  if (!is_inexact(tensor.dtype())) {
    fail({"register_hook", "self", describe(tensor), "a floating-point tensor", ErrorKind::type});
  }
  TensorImpl& self = tensor.impl();
  if (self.base.defined() && tensor.requires_grad()) {
    // A view's history is made afresh at each use, and the hook needs one node that all uses share.
    autograd::attach(tensor, autograd::node_over(ops::kClone, {}, {autograd::input_for(tensor)}));
    self.base = {};
  }
  const bool is_result = self.edge && !self.edge->is_leaf();
  if (!is_result) graph::outdate_replays();
  std::shared_ptr<autograd::Hooks>& hooks = is_result ? self.edge->hooks : self.hooks;
  if (!hooks) hooks = std::make_shared<autograd::Hooks>();
  if (self.edge) self.edge->hooks = hooks;
  return {hooks, hooks->add(std::move(hook))};
}

}  // namespace glassine
