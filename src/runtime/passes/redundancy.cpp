// Common subexpressions and dead code.
#include <xxhash.h>

#include <bit>
#include <unordered_map>

#include "runtime/passes/passes.h"
#include "runtime/passes/rewriter.h"

namespace glassine::graph {
namespace {

using Key = std::vector<int64_t>;

struct KeyHash {
  size_t operator()(const Key& key) const { return XXH3_64bits(key.data(), key.size() * sizeof(int64_t)); }
};

// The stretch is part of it: a backward pass and a recomputation repeat work in order to keep less memory.
void describe(const Node& node, const std::vector<NodeId>& classes, Key& key) {
  key = {static_cast<int64_t>(node.kind) | static_cast<int64_t>(node.dtype) << 8 |
             static_cast<int64_t>(node.opcode) << 16 | static_cast<int64_t>(node.store) << 24 |
             static_cast<int64_t>(node.view.kind) << 32,
         node.immediate, std::bit_cast<int64_t>(node.routine), node.stretch};
  for (const Dims* dims : {&node.shape, &node.view.attributes, &node.attributes}) {
    key.push_back(std::ssize(*dims));
    for (const Dim size : *dims) key.push_back(size.bits());
  }
  for (const NodeId argument : node.arguments) key.push_back(classes[argument]);
}

// Arithmetic of a whole tensor with a smaller one. Whoever reads the tensor can repeat it for less than it
// would cost to store the result and read that.
bool adjusts_a_tensor(const Rewriter& graph, const Node& node) {
  using enum kernel::Opcode;
  return node.kind == NodeKind::map && (node.opcode == add || node.opcode == sub || node.opcode == mul) &&
         std::ranges::any_of(node.arguments, [&](NodeId id) {
           return graph[id].kind == NodeKind::view && graph[id].view.kind == ViewKind::broadcast;
         });
}

}  // namespace

Graph share_subexpressions(Graph graph) {
  std::vector<bool> has_more_results(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    if (node.kind == NodeKind::extra_result) has_more_results[node.arguments[0]] = true;
  }
  Rewriter result(std::move(graph));
  std::unordered_map<Key, NodeId, KeyHash> known;
  std::vector<NodeId> classes;  // Per new node, the first with its value.
  Key key;
  size_t position = 0;
  return result.run([&](Node& node, const Uses& uses) {
    const auto fresh = static_cast<NodeId>(classes.size());
    const bool is_alone = !has_more_results[position++] && node.kind != NodeKind::extra_result;
    NodeId first = fresh;
    if (is_alone && node.kind != NodeKind::blank && !node.communicates() &&
        !(uses.changes && node.computes())) {
      describe(node, classes, key);
      first = known.try_emplace(key, fresh).first->second;
    }
    // A kernel computes a value of rank 0 ahead of its loops, for less than storing it would cost.
    const bool is_cheap = !node.computes() || (node.kind == NodeKind::map && node.shape.empty()) ||
                          (adjusts_a_tensor(result, node) && !uses.in_memory);
    const NodeId id = first == fresh || is_cheap ? result.keep(node) : result.replace(node, first);
    if (id == fresh) classes.push_back(first);
    return id;
  });
}

Graph drop_dead_nodes(Graph graph) {
  std::vector<bool> is_live(graph.nodes.size());
  for (const NodeId output : graph.outputs) is_live[output] = true;
  for (const WriteBack& write : graph.write_backs) is_live[write.value] = true;
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    const Node& node = graph.nodes[id];
    // A bad index is an error even where nothing uses it, as it is eagerly.
    if (node.kind == NodeKind::check || node.kind == NodeKind::input || node.communicates())
      is_live[id] = true;
    if (!is_live[id]) continue;
    for (const NodeId argument : node.arguments) is_live[argument] = true;
  }
  Rewriter result(std::move(graph));
  size_t position = 0;
  return result.run([&](Node& node, const Uses&) {
    // A routine writes all of its results.
    const bool is_kept =
        is_live[position++] || (node.kind == NodeKind::extra_result && node.arguments[0] >= 0);
    return is_kept ? result.keep(node) : -1;
  });
}

}  // namespace glassine::graph
