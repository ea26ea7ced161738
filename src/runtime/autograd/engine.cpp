#include "runtime/autograd/engine.h"

#include <algorithm>
#include <memory_resource>
#include <queue>
#include <unordered_set>

#include "glassine/autograd.h"
#include "glassine/ops.h"

namespace glassine::autograd {
namespace {

// The state of a pass lives here and not in the nodes, because threads share the nodes of their parameters.
struct Visit {
  const Edge* node;
  bool is_target = false;
  bool has_target_behind = false;
  Tensor grad;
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

  std::vector<Visit> all;  // Newest first.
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

void accumulate(Visit& visit, const Tensor& grad) {
  visit.grad = visit.grad.defined() ? visit.grad + grad : grad;
}

void propagate(Visits& visits, const Edge& node, const Tensor& grad) {
  SmallVector<Visit*, 3> sources;
  uint32_t needed = 0;
  for (const Node::Input& input : node->inputs) {
    sources.push_back(visits.find_needed(input.edge));
    if (sources.back()) needed |= 1U << (sources.size() - 1);
  }
  Backward backward(node, grad, needed);
  node->op->gradient(backward);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i] && backward.input_grad(i).defined())
      accumulate(*sources[i], fit(backward.input_grad(i), node->inputs[i]));
  }
}

// Callers change gradients in place, so none may be a broadcast or share memory with another.
void separate(std::vector<NodeGradient>& results, const Pass& pass) {
  std::array<std::byte, 2048> room;
  std::pmr::monotonic_buffer_resource arena(room.data(), room.size());
  std::pmr::unordered_set<const Storage*> taken(&arena);
  for (const NodeGradient& root : pass.roots) taken.insert(root.grad.impl().storage.get());
  for (NodeGradient& result : results) {
    const TensorImpl& grad = result.grad.impl();
    const bool is_plain = grad.layout.is_row_major() && !(grad.view && grad.view->repeats);
    if (!is_plain || !taken.insert(grad.storage.get()).second) result.grad = clone(result.grad);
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
    visit->has_target_behind = std::ranges::any_of(
        node.inputs, [&](const Node::Input& input) { return visits.find_needed(input.edge); });
  }

  const GradMode mode(pass.create_graph);
  for (const NodeGradient& root : pass.roots) {
    if (Visit* visit = visits.find_needed(root.node)) accumulate(*visit, root.grad);
  }
  std::vector<NodeGradient> results;
  if (pass.targets) results.reserve(pass.targets->size());
  for (Visit& visit : visits.all) {
    const Tensor grad = std::move(visit.grad);
    if (!grad.defined()) continue;
    const Edge& node = *visit.node;
    if (visit.is_target) results.push_back({node, grad});
    if (!visit.has_target_behind) continue;
    propagate(visits, node, grad);
    if (node->number >= pass.release_from && !node->saved.empty()) {
      node->saved.clear();
      node->is_released = true;
    }
  }
  separate(results, pass);
  return results;
}

}  // namespace glassine::autograd
