#include "runtime/passes/rewriter.h"

#include <unordered_set>

namespace glassine::graph {
namespace {

std::vector<Uses> uses_in(const Graph& graph) {
  std::vector<Uses> uses(graph.nodes.size());
  std::unordered_set<int32_t> changing_inputs;  // Alias classes.
  const auto deliver = [&](NodeId id) {
    ++uses[id].count;
    uses[id].in_memory = uses[id].delivered = true;
  };
  for (const NodeId output : graph.outputs) deliver(output);
  for (const WriteBack& write : graph.write_backs) {
    deliver(write.value);
    changing_inputs.insert(graph.inputs[write.input].alias_class);
  }
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    const Node& node = graph.nodes[id];
    for (size_t i = 0; i < node.arguments.size(); ++i) {
      Uses& argument = uses[node.arguments[i]];
      ++argument.count;
      argument.in_memory |= !node.reads_elementwise(i);
      argument.delivered |= node.kind == NodeKind::view && uses[id].delivered;
    }
    if (const NodeId base = graph.modified_by(id); base >= 0) uses[graph.root_of(base)].changes = true;
  }
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (node.kind == NodeKind::input)
      uses[id].changes |= changing_inputs.contains(graph.inputs[node.immediate].alias_class);
    if (node.kind == NodeKind::view) uses[id].changes = uses[node.arguments[0]].changes;
  }
  return uses;
}

}  // namespace

Rewriter::Rewriter(Graph graph) : uses_(uses_in(graph)), new_(std::move(graph)) {
  old_.swap(new_.nodes);
  new_.nodes.reserve(old_.size());
}

Node& Rewriter::begin(size_t id) {
  for (; next_mark_ < new_.marks.size() && new_.marks[next_mark_].before <= static_cast<NodeId>(id);
       ++next_mark_)
    new_.marks[next_mark_].before = static_cast<NodeId>(new_.nodes.size());
  for (NodeId& argument : old_[id].arguments) argument = moved_[argument];
  return old_[id];
}

NodeId Rewriter::add(Node node, const Uses& uses) {
  new_.nodes.push_back(std::move(node));
  new_uses_.push_back(uses);
  return static_cast<NodeId>(new_.nodes.size() - 1);
}

NodeId Rewriter::forward_to(NodeId id) {
  new_uses_[id].count += uses_[moved_.size()].count - 1;
  return id;
}

NodeId Rewriter::replace(Node& node, NodeId equal) {
  const Uses& own = uses_[moved_.size()];
  const Node& other = new_.nodes[equal];
  if (other.shape == node.shape && !own.changes && !own.delivered && !new_uses_[equal].changes &&
      (!own.in_memory || other.computes())) {
    return forward_to(equal);
  }
  return add({.kind = NodeKind::map,
              .dtype = node.dtype,
              .shape = node.shape,
              .arguments = {equal},
              .label = node.label,
              .call = node.call,
              .stretch = node.stretch},
             own);
}

Graph Rewriter::finish() {
  for (StepMark& mark : std::span(new_.marks).subspan(next_mark_))
    mark.before = static_cast<NodeId>(new_.nodes.size());
  for (Input& input : new_.inputs) input.node = moved_[input.node];
  for (NodeId& output : new_.outputs) output = moved_[output];
  for (WriteBack& write : new_.write_backs) write.value = moved_[write.value];
  return std::move(new_);
}

}  // namespace glassine::graph
