#include "runtime/autograd/engine.h"

#include <algorithm>
#include <memory_resource>
#include <queue>
#include <unordered_set>

#include "glassine/amp.h"
#include "glassine/autograd.h"
#include "glassine/ops.h"
#include "runtime/autograd/custom.h"
#include "runtime/autograd/gradient_sum.h"
#include "runtime/autograd/hooks.h"
#include "runtime/graph/trace.h"
#include "runtime/profiling/spans.h"

namespace glassine::autograd {
namespace {

// The state of a pass lives here and not in the nodes, because threads share the nodes of their parameters.
struct Visit {
  const Edge* node;
  bool is_target = false;
  bool has_target_behind = false;
  int32_t readers = 0, readers_done = 0;  // The nodes that may give it a gradient.
  GradientSum grad;
  Tensors result_grads;  // Of a custom function, in place of `grad`.
};

class Visits {
 public:
  // Nodes leave the queue newest first, so all mentions of one leave it together.
  Visits(const Pass& pass, uint64_t oldest) {
    const auto is_older = [](const Edge* a, const Edge* b) { return (*a)->number < (*b)->number; };
    std::priority_queue<const Edge*, std::vector<const Edge*>, decltype(is_older)> queue;
    const auto push = [&](const Edge& edge) {
      if (edge && edge->number >= oldest) queue.push(&edge);
    };
    all.reserve(32);
    for (const NodeGradient& root : pass.roots) push(root.node);
    while (!queue.empty()) {
      const Edge* edge = queue.top();
      queue.pop();
      if (!all.empty() && *all.back().node == *edge) continue;
      all.push_back({.node = edge});
      if ((*edge)->number < pass.boundary) continue;
      for (const Node::Input& input : (*edge)->inputs) push(input.edge);
    }
  }

  Visit* find(const Node* node) {
    if (!node) return nullptr;
    const auto found = std::ranges::lower_bound(all, node->number, std::greater(),
                                                [](const Visit& v) { return (*v.node)->number; });
    return found != all.end() && found->node->get() == node ? &*found : nullptr;
  }

  Visit* find_needed(const Edge& edge) {
    Visit* visit = find(edge.get());
    return visit && (visit->is_target || visit->has_target_behind) ? visit : nullptr;
  }

  // Before the user's code runs, which may change the tensors that terms are waiting with.
  void settle_all() {
    for (Visit* visit : std::exchange(waiting, {})) visit->grad.settle();
  }

  std::vector<Visit> all;  // Newest first.
  std::vector<Visit*> waiting;
};

// Undoes broadcasting and promotion.
Tensor fit(Tensor grad, const Node::Input& input) {
  if (grad.shape() != input.shape) {
    const int64_t added = grad.ndim() - std::ssize(input.shape);
    Axes axes;
    for (int64_t axis = 0; axis < grad.ndim(); ++axis) {
      if (axis < added || grad.shape()[axis] != input.shape[axis - added]) axes.push_back(axis);
    }
    if (!axes.empty()) grad = sum(grad, axes);
    if (grad.shape() != input.shape) grad = reshape(grad, input.shape);
  }
  return cast(grad, input.dtype);
}

void propagate(Visits& visits, Visit& visit, const Tensor& grad) {
  const Edge& node = *visit.node;
  SmallVector<Visit*, 3> sources;
  Backward::Needs needed, shared;
  for (const Node::Input& input : node->inputs) {
    sources.push_back(visits.find_needed(input.edge));
    needed.push_back(sources.back() != nullptr);
    // The graphs of blocks must stay alike.
    shared.push_back(sources.back() && sources.back()->readers > 1 && !is_grad_enabled() && node->block == 0);
  }
  if (node->op == &kCustomResult) {
    Tensors& grads = sources[0]->result_grads;
    const auto number = static_cast<size_t>(node->attributes[0].value());
    grads.resize(std::max(grads.size(), number + 1));
    grads[number] = grads[number].defined() ? grads[number] + grad : grad;
    return;
  }
  const ops::BackwardOf origin(node->tag);
  const profiling::BackwardScope scope(node->op_start);
  Backward backward(node, grad, needed, shared);
  if (node->op->view == ViewKind::slice && !is_grad_enabled()) {
    sources[0]->grad.add_slice(*node, grad);
  } else if (node->op == &kCustom) {
    run_custom(node, std::move(visit.result_grads), backward);
  } else {
    node->op->gradient(backward);
  }
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!sources[i]) continue;
    GradientSum& sum = sources[i]->grad;
    if (backward.input_grad(i).defined()) sum.add(fit(backward.input_grad(i), node->inputs[i]));
    if (const auto& factors = backward.factors(); factors && factors->input == i)
      sum.add_product(factors->left, factors->right);
    if (++sources[i]->readers_done == sources[i]->readers || node->block != 0) sum.settle();
    if (sum.has_waiting_terms()) visits.waiting.push_back(sources[i]);
  }
}

// A differentiated argument shares its hooks with the leaf behind it, and they must run only once.
bool runs_hooks(const Visit& visit, const Pass& pass) {
  const Node& node = **visit.node;
  return node.hooks && node.number >= pass.boundary &&
         !(visit.has_target_behind && node.inputs[0].edge && node.inputs[0].edge->hooks == node.hooks);
}

// Callers change gradients in place, so none may be a broadcast or share memory with another.
void separate(std::vector<NodeGradient>& results, const Pass& pass, bool ran_user_code) {
  std::array<std::byte, 2048> room;
  std::pmr::monotonic_buffer_resource arena(room.data(), room.size());
  std::pmr::unordered_set<const Storage*> taken(&arena);
  for (const NodeGradient& root : pass.roots) taken.insert(root.grad.impl().storage.get());
  for (NodeGradient& result : results) {
    const TensorImpl& grad = result.grad.impl();
    const bool is_plain = grad.layout.is_row_major() && !(grad.view && grad.view->repeats);
    const bool may_be_kept = ran_user_code && !(grad.has_one_owner() && grad.storage->has_one_owner());
    if (!is_plain || may_be_kept || !taken.insert(grad.storage.get()).second)
      result.grad = clone(result.grad);
  }
}

}  // namespace

std::vector<NodeGradient> run_backward(const Pass& pass) {
  uint64_t oldest = pass.targets ? UINT64_MAX : 0;
  if (pass.targets) {
    for (const Node* target : *pass.targets) oldest = std::min(oldest, target->number);
  }
  Visits visits(pass, oldest);
  if (pass.targets) {
    for (const Node* target : *pass.targets) {
      if (Visit* visit = visits.find(target)) visit->is_target = true;
    }
  }
  for (auto visit = visits.all.rbegin(); visit != visits.all.rend(); ++visit) {
    const Node& node = **visit->node;
    if (!pass.targets) visit->is_target = node.is_leaf();
    if (node.number < pass.boundary) continue;
    for (const Node::Input& input : node.inputs) {
      Visit* const source = visits.find_needed(input.edge);
      visit->has_target_behind |= source != nullptr;
      if (source) ++source->readers;
    }
  }

  const GradMode mode(pass.create_graph);
  const graph::PhaseScope phase(graph::Phase::backward);
  const amp::Scope plain({});  // Gradients follow the dtypes of the forward pass.
  for (const NodeGradient& root : pass.roots) {
    if (Visit* visit = visits.find_needed(root.node)) visit->grad.add(root.grad);
  }
  std::vector<NodeGradient> results;
  if (pass.targets) results.reserve(pass.targets->size());
  bool ran_user_code = false;
  uint32_t block = 0;
  for (Visit& visit : visits.all) {
    Tensor grad = visit.grad.take();
    if (!grad.defined() && visit.result_grads.empty()) continue;
    const Edge& node = *visit.node;
    ran_user_code |= node->hooks || node->custom;
    if (node->hooks || node->custom) visits.settle_all();
    if (runs_hooks(visit, pass)) grad = node->hooks->run(grad);
    if (visit.is_target) results.push_back({node, grad});
    if (!visit.has_target_behind) continue;
    if (std::exchange(block, node->block) != node->block) graph::Trace::cut();
    propagate(visits, visit, grad);
    if (node->number >= pass.release_from && (!node->saved.empty() || node->custom)) {
      node->saved.clear();
      node->custom.reset();
      node->is_released = true;
    }
  }
  if (block != 0) graph::Trace::cut();
  separate(results, pass, ran_user_code);
  return results;
}

}  // namespace glassine::autograd
