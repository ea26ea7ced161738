// Copies a graph node by node, so that a pass can put other nodes in a node's place.
#pragma once

#include "runtime/graph/graph.h"

namespace glassine::graph {

// How the old graph uses a node.
struct Uses {
  int32_t count = 0;
  bool in_memory = false;  // Something needs it stored, as opposed to element by element.
  bool delivered = false;  // It is an output or is written back, or lies under the views that are.
  // Its memory may be changed in place. A later read of it would then need a copy of the whole, and the views
  // on it say where an update writes.
  bool changes = false;
};

class Rewriter {
 public:
  explicit Rewriter(Graph graph);

  // Calls rule(node, uses) for each node, whose arguments are already those of the new graph. It returns the
  // node that stands for it there, or -1 to drop it.
  template <class Rule>
  Graph run(const Rule& rule) {
    for (size_t id = 0; id < old_.size(); ++id) {
      Node& node = begin(id);
      moved_.push_back(rule(node, uses_[id]));
    }
    return finish();
  }

  const Graph& graph() const { return new_; }
  const Node& operator[](NodeId id) const { return new_.nodes[id]; }
  // Those of the old node in whose place it was added.
  const Uses& uses(NodeId id) const { return new_uses_[id]; }

  NodeId add(Node node, const Uses& uses);
  NodeId keep(Node& node) { return add(std::move(node), uses_[moved_.size()]); }
  // Gives the readers of the present node to another.
  NodeId forward_to(NodeId id);
  // For a node that computes what `equal` holds, or repeats it where that has rank 0. Gives `equal` itself,
  // or a copy of it where the node needs memory of its own.
  NodeId replace(Node& node, NodeId equal);

 private:
  Node& begin(size_t id);
  Graph finish();

  std::vector<Node> old_;
  std::vector<Uses> uses_, new_uses_;
  std::vector<NodeId> moved_;
  Graph new_;
  size_t next_mark_ = 0;
};

}  // namespace glassine::graph
