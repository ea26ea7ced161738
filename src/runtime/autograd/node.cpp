#include "runtime/autograd/node.h"

#include <mutex>

#include "base/fail.h"
#include "glassine/autograd.h"
#include "glassine/ops.h"
#include "runtime/graph/blocks.h"
#include "runtime/graph/trace.h"
#include "runtime/ops/dispatch.h"
#include "runtime/profiling/spans.h"

namespace glassine::autograd {
namespace {

std::atomic<uint64_t> node_count{0};

bool has_value(const Tensor& tensor) { return tensor.defined() && !tensor.impl().storage->is_abandoned(); }

}  // namespace

Saved::Saved(const Tensor& tensor, uint32_t slot)
    : tensor_(tensor.impl().storage->is_exposed() ? ops::copy_to_save(tensor) : alias_of(tensor)),
      slot_(slot),
      version_(tensor_.impl().storage->version()) {
  if (!tensor_.impl().is_number) keepsake_ = tensor_.impl().storage->keepsake();
}

Tensor Saved::get() const {
  const bool was_exposed = keepsake_ && keepsake_->copy;
  if ((was_exposed ? keepsake_->version : tensor_.impl().storage->version()) != version_) return {};
  if (!was_exposed) return tensor_;
  Tensor kept = alias_of(tensor_);
  kept.impl().storage = keepsake_->copy;
  return kept;
}

Node::Node(const Op* op, Attributes attributes)
    : op(op),
      attributes(std::move(attributes)),
      number(node_count.fetch_add(1, std::memory_order_relaxed)),
      op_start(profiling::current_op()),
      block(graph::current_block()) {}

Node::~Node() {
  // Recursion would overflow the stack on a long history.
  SmallVector<Edge, 8> orphans;
  const auto adopt_inputs = [&](Node& node) {
    for (Input& input : node.inputs) {
      if (input.edge) orphans.push_back(std::move(input.edge));
    }
  };
  adopt_inputs(*this);
  while (!orphans.empty()) {
    const Edge next = std::move(orphans.back());
    orphans.pop_back();
    if (next->has_one_owner()) adopt_inputs(*next);
  }
}

uint64_t Node::next_number() { return node_count.load(std::memory_order_relaxed); }

Tensor Node::grad() {
  const std::lock_guard guard(lock_);
  return has_value(grad_) ? grad_ : Tensor();
}

Tensor Node::exchange_grad(Tensor grad) {
  const std::lock_guard guard(lock_);
  // A replay holds only for the gradients that it began with, unless it makes and drops them itself.
  if (!graph::Trace::capture() || (grad_.defined() && grad_.impl().storage->data() != nullptr))
    graph::outdate_replays();
  return std::exchange(grad_, std::move(grad));
}

void Node::add_to_grad(Tensor addend) {
  // The sum is taken out while a kernel adds to it; whatever another thread leaves meanwhile is added next.
  while (has_value(addend)) {
    Tensor sum = exchange_grad({});
    try {
      if (!has_value(sum)) {
        sum = addend;
      } else if (is_grad_enabled() || sum.requires_grad()) {
        sum = sum + addend;
      } else {
        add_(sum, addend);  // In place, so that a graph that fails leaves the sum as it was.
      }
    } catch (...) {
      exchange_grad(sum);
      throw;
    }
    addend = exchange_grad(std::move(sum));
  }
}

void fail_released(std::string_view op) {
  fail(ErrorKind::state,
       fmt::format("{}: an earlier backward pass has released what its gradient needs; run the "
                   "forward pass again, or pass retain_graph to the earlier one",
                   op));
}

Tensor unpack(const Saved& saved, std::string_view op, std::string_view what, const Edge& edge) {
  Tensor tensor = saved.get();
  if (!tensor.defined()) {
    fail(ErrorKind::state,
         fmt::format(
             "{}: its gradient needs {}, which has been changed in place since; change a clone, or use an "
             "op that is not in place",
             op, what.empty() ? "its result" : fmt::format("argument '{}'", what)));
  }
  if (!is_grad_enabled() || !edge) return tensor;
  // This pass will itself be differentiated.
  Tensor tracked = alias_of(tensor);
  tracked.impl().edge = edge;
  tracked.impl().edge_version = tracked.impl().storage->version();
  return tracked;
}

const Saved& Backward::saved(uint32_t slot) const {
  if (node_->is_released) fail_released(node_->op->name);
  const Saved* found = std::ranges::find(node_->saved, slot, &Saved::slot);
  GLASSINE_ASSERT(found != node_->saved.end());
  return *found;
}

Tensor Backward::input(size_t i) const {
  return unpack(saved(saved_input(i)), node_->op->name, node_->op->arguments[i].name, node_->inputs[i].edge);
}

Tensor Backward::result(size_t i) const {
  return unpack(saved(saved_result(i)), node_->op->name, "", i == 0 ? node_ : Edge());
}

void Backward::set_product(size_t i, const Tensor& left, const Tensor& right) {
  const bool can_wait = shared_[i] && left.dtype() == node_->inputs[i].dtype && input_shape(i).size() == 2;
  if (can_wait && left.numel() + right.numel() < left.dim(1) * right.dim(1)) {
    factors_ = {i, left, right};
  } else {
    set(i, matmul(swapaxes(left, 0, 1), right));
  }
}

}  // namespace glassine::autograd
