// Walks the graph backwards and puts each elementwise node into the first kernel that reads it, or else
// into the very next one. That kernel runs no later than any reader, so no cycle can form and nothing is
// computed twice.
#include "runtime/graph/fusion.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

namespace glassine::graph {
namespace {

// Bounds the time that LLVM spends on one kernel.
constexpr size_t kMaxMembers = 256;
// A kernel takes in a neighbour only while that leaves room for all that feeds the neighbour.
constexpr size_t kMostOperandsBeside = 12;
constexpr int kMostSums = 3;  // Their accumulators share the registers.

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
  bool is_pointwise = false;
};

bool is_pointwise(const Node& node) { return node.kind == NodeKind::map || node.kind == NodeKind::gather; }

Dims space_of(const Graph& graph, const Node& node) {
  if (node.kind == NodeKind::reduce) return graph.nodes[node.arguments[0]].shape;
  if (node.kind == NodeKind::scatter || node.kind == NodeKind::update)
    return graph.nodes[node.arguments[1]].shape;
  return node.shape;
}

bool has_room(const OpenGroup& group, const Node& node, size_t operands) {
  return group.group.members.size() < kMaxMembers &&
         group.loaded.size() + group.stores + node.arguments.size() <= operands;
}

// Sums over the same axes that are made side by side usually share their inputs, so one pass serves them all.
NodeId anchor_for_sum(const Graph& graph, NodeId id, const Reads& reads, const std::vector<OpenGroup>& open) {
  const Node& node = graph.nodes[id];
  if (open.empty() || node.store != kernel::StoreKind::sum) return id;
  const Group& next = open.back().group;
  const NodeId anchor = next.members.front();
  const Node& other = graph.nodes[anchor];
  const auto is_sum = [&](NodeId member) { return graph.nodes[member].kind == NodeKind::reduce; };
  const bool fits = is_sum(anchor) && other.store == node.store && other.immediate == node.immediate &&
                    is_identical(next.space, space_of(graph, node)) &&
                    std::ranges::count_if(next.members, is_sum) < kMostSums;
  return fits && anchor < reads.first && has_room(open.back(), node, kMostOperandsBeside) ? anchor : id;
}

NodeId anchor_for(NodeId id, const Node& node, const Reads& reads, const std::vector<OpenGroup>& open,
                  const std::vector<size_t>& group_at) {
  if (!is_pointwise(node)) return id;
  if (!reads.first_needs_memory) {
    const OpenGroup& reader = open[group_at[reads.first]];
    // A value of rank 0 can be computed ahead of larger loops, but not stored from them.
    const bool fits = reads.last == reads.first || node.shape == reader.group.space;
    return fits && has_room(reader, node, kernel::kMaxOperands) ? reads.first : id;
  }
  // Results that are made side by side usually share their inputs, so one pass over memory serves them all.
  if (open.empty() || !open.back().is_pointwise || !is_identical(open.back().group.space, node.shape))
    return id;
  const NodeId next = open.back().group.members.front();
  return next < reads.first && has_room(open.back(), node, kMostOperandsBeside) ? next : id;
}

// Per node, a number that is the same for all nodes on the same memory.
std::vector<size_t> memories_of(const Graph& graph) {
  std::vector<size_t> memories;
  for (const Node& node : graph.nodes) {
    size_t memory = memories.size();
    if (node.kind == NodeKind::input) memory = graph.nodes.size() + graph.inputs[node.immediate].alias_class;
    if (node.kind == NodeKind::view) memory = memories[node.arguments[0]];
    memories.push_back(memory);
  }
  return memories;
}

}  // namespace

Fusion fuse(const Graph& graph, const ScheduleOptions& options) {
  const auto end = static_cast<NodeId>(graph.nodes.size());
  std::vector<Reads> reads(end);
  for (const NodeId output : graph.outputs) reads[output].add(end, true);
  for (const WriteBack& write : graph.write_backs) reads[write.value].add(end, true);

  std::vector<OpenGroup> open;
  std::vector<size_t> group_at(end);
  const std::vector<size_t> memories = memories_of(graph);
  std::unordered_map<size_t, NodeId> next_update;  // Of each memory.
  for (NodeId id = end; id-- > 0;) {
    const Node& node = graph.nodes[id];
    // A bad index is an error even where nothing uses it, as it is eagerly.
    if (node.kind == NodeKind::check || node.communicates() ||
        (options.keeps_dead && node.computes() && reads[id].last < 0))
      reads[id].add(id, true);
    const Reads& own = reads[id];
    if (own.last < 0) continue;
    if (node.kind == NodeKind::view) {
      reads[node.arguments[0]].add(own.first, true);
      reads[node.arguments[0]].add(own.last, true);
    }
    if (node.kind == NodeKind::extra_result) reads[node.arguments[0]].add(id, true);
    if (!node.computes() || node.kind == NodeKind::extra_result) continue;

    if (node.kind == NodeKind::update) next_update[memories[node.arguments[0]]] = id;
    NodeId anchor = node.kind == NodeKind::reduce ? anchor_for_sum(graph, id, own, open)
                                                  : anchor_for(id, node, own, open, group_at);
    if (!options.fuses_ops && graph.nodes[anchor].call != node.call) anchor = id;
    // Reading a tensor after a part of it is due to change would need a copy of the whole.
    for (const NodeId argument : node.arguments) {
      const auto update = next_update.find(memories[argument]);
      if (update != next_update.end() && update->second < anchor) anchor = id;
    }
    if (anchor == id) {
      group_at[id] = open.size();
      open.push_back({.group = {.space = space_of(graph, node)}, .is_pointwise = is_pointwise(node)});
    }
    OpenGroup& home = open[group_at[anchor]];
    home.group.members.push_back(id);
    home.stores += anchor == id || own.last != anchor;
    std::erase(home.loaded, id);
    for (size_t i = 0; i < node.arguments.size(); ++i) {
      if (node.kind == NodeKind::update && i == 1) continue;  // It only says where to write.
      const NodeId argument = node.arguments[i];
      reads[argument].add(anchor, !node.reads_elementwise(i));
      const bool is_new = !node.reads_elementwise(i) || std::ranges::count(home.loaded, argument) == 0;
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
