// Moves each bucket of gradients up to where its last gradient is made, so that it travels while the rest of
// the backward pass runs.
#include <numeric>

#include "runtime/passes/passes.h"

namespace glassine::graph {
namespace {

// For each node, the old position after which it goes: its own, unless it moves.
std::vector<NodeId> places_for(const Graph& graph) {
  std::vector<NodeId> places(graph.nodes.size());
  std::iota(places.begin(), places.end(), 0);
  const auto with_results = [&](NodeId id) {
    while (id + 1 < std::ssize(graph.nodes) && graph.nodes[id + 1].kind == NodeKind::extra_result) ++id;
    return id;
  };
  NodeId floor = 0;  // Collectives keep their order, and stay in their training step.
  auto mark = graph.marks.begin();
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    for (; mark != graph.marks.end() && mark->before <= id; ++mark) floor = mark->before;
    const Node& node = graph.nodes[id];
    if (!node.communicates()) continue;
    if (node.routine->communicates == kernel::Communicates::early) {
      // Views and the bucket's own casts go with it.
      std::vector<NodeId> moved{id};
      for (size_t i = 0; i < moved.size(); ++i) {
        for (const NodeId argument : graph.nodes[moved[i]].arguments) {
          const Node& source = graph.nodes[argument];
          const bool follows =
              !source.computes() || (source.kind == NodeKind::map && source.call == node.call);
          follows ? moved.push_back(argument) : void(floor = std::max(floor, places[argument]));
        }
      }
      floor = with_results(floor);
      for (NodeId result = id; result <= with_results(id); ++result) moved.push_back(result);
      for (const NodeId other : moved) places[other] = std::min(places[other], floor);
    }
    floor = places[with_results(id)];
  }
  return places;
}

}  // namespace

Graph start_buckets_early(Graph graph) {
  const std::vector<NodeId> places = places_for(graph);
  std::vector<NodeId> order(places.size()), moved(places.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](NodeId id) { return std::pair(places[id], id); });
  for (NodeId id = 0; id < std::ssize(order); ++id) moved[order[id]] = id;
  std::vector<Node> nodes;
  nodes.reserve(order.size());
  for (const NodeId id : order) {
    for (NodeId& argument : nodes.emplace_back(std::move(graph.nodes[id])).arguments)
      argument = moved[argument];
  }
  graph.nodes = std::move(nodes);
  for (Input& input : graph.inputs) input.node = moved[input.node];
  for (NodeId& output : graph.outputs) output = moved[output];
  for (WriteBack& write : graph.write_backs) write.value = moved[write.value];
  return graph;
}

}  // namespace glassine::graph
