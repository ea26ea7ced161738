// Walks the graph backwards and puts each elementwise node into the first kernel that reads it. That kernel
// runs no later than any other reader, so no cycle can form and nothing is computed twice.
#include "runtime/graph/fusion.h"

#include <algorithm>
#include <limits>

namespace glassine::graph {
namespace {

// Bounds the time that LLVM spends on one kernel.
constexpr size_t kMaxMembers = 256;

// When a node is read.
struct Reads {
  NodeId first = std::numeric_limits<NodeId>::max();
  NodeId last = -1;
  bool first_needs_memory = false;

  void add(NodeId time, bool needs_memory) {
    if (time <= first) first_needs_memory = needs_memory || (time == first && first_needs_memory);
    first = std::min(first, time);
    last = std::max(last, time);
  }
};

struct OpenGroup {
  Group group;
  std::vector<NodeId> loaded;  // Arguments that come from outside, so far.
  size_t stores = 0;
};

// Whether a node reads that argument element by element.
bool is_elementwise(const Node& node, size_t argument) {
  const bool starts_with_whole_tensor =
      node.kind == NodeKind::gather || node.kind == NodeKind::scatter_add || node.kind == NodeKind::update;
  return node.kind != NodeKind::matmul && !(starts_with_whole_tensor && argument == 0);
}

Dims space_of(const Graph& graph, const Node& node) {
  if (node.kind == NodeKind::reduce) return graph.nodes[node.arguments[0]].shape;
  if (node.kind == NodeKind::scatter_add || node.kind == NodeKind::update)
    return graph.nodes[node.arguments[1]].shape;
  return node.shape;
}

bool can_join(const Node& node, const Reads& reads, const OpenGroup& reader) {
  // A value of rank 0 can be computed ahead of larger loops, but not stored from them.
  if (reads.last != reads.first && node.shape != reader.group.space) return false;
  return reader.group.members.size() < kMaxMembers &&
         reader.loaded.size() + reader.stores + node.arguments.size() <= kernel::kMaxOperands;
}

}  // namespace

Fusion fuse(const Graph& graph) {
  const auto end = static_cast<NodeId>(graph.nodes.size());
  std::vector<Reads> reads(end);
  for (const NodeId output : graph.outputs) reads[output].add(end, true);
  for (const WriteBack& write : graph.write_backs) reads[write.value].add(end, true);

  std::vector<OpenGroup> open;
  std::vector<size_t> group_at(end);
  for (NodeId id = end; id-- > 0;) {
    const Node& node = graph.nodes[id];
    // A bad index is an error even where nothing uses it, as it is eagerly.
    if (node.kind == NodeKind::check) reads[id].add(id, true);
    const Reads& own = reads[id];
    if (own.last < 0) continue;
    if (node.kind == NodeKind::view) {
      reads[node.arguments[0]].add(own.first, true);
      reads[node.arguments[0]].add(own.last, true);
    }
    if (!node.computes()) continue;

    const bool is_pointwise = node.kind == NodeKind::map || node.kind == NodeKind::gather;
    const bool joins =
        is_pointwise && !own.first_needs_memory && can_join(node, own, open[group_at[own.first]]);
    const NodeId anchor = joins ? own.first : id;
    if (!joins) {
      group_at[id] = open.size();
      open.push_back({.group = {.space = space_of(graph, node)}});
    }
    OpenGroup& home = open[group_at[anchor]];
    home.group.members.push_back(id);
    home.stores += !joins || own.last != anchor;
    std::erase(home.loaded, id);
    for (size_t i = 0; i < node.arguments.size(); ++i) {
      if (node.kind == NodeKind::update && i == 1) continue;  // It only says where to write.
      const NodeId argument = node.arguments[i];
      reads[argument].add(anchor, !is_elementwise(node, i));
      const bool is_new = !is_elementwise(node, i) || std::ranges::count(home.loaded, argument) == 0;
      if (is_new && graph.nodes[argument].kind != NodeKind::constant) home.loaded.push_back(argument);
    }
  }

  Fusion fusion;
  for (auto group = open.rbegin(); group != open.rend(); ++group) {
    std::ranges::reverse(group->group.members);
    fusion.groups.push_back(std::move(group->group));
  }
  for (const Reads& node_reads : reads) fusion.last_read.push_back(node_reads.last);
  return fusion;
}

}  // namespace glassine::graph
