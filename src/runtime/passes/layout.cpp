// A view needs its source in memory, and so stands between two kernels. This pass cancels views against each
// other, and moves a reshape ahead of the elementwise nodes before it, which can then fuse with those after
// it.
#include "runtime/passes/passes.h"
#include "runtime/passes/rewriter.h"

namespace glassine::graph {
namespace {

// Bounds the recursion, and how often a long chain with many reshapes is copied.
constexpr int kDeepest = 32;

bool is_view(const Node& node, ViewKind kind) {
  return node.kind == NodeKind::view && node.view.kind == kind;
}

class Layouts {
 public:
  explicit Layouts(Graph graph) : graph_(std::move(graph)) {}

  Graph run() {
    return graph_.run([&](Node& node, const Uses& uses) {
      if (node.kind != NodeKind::view || uses.changes || uses.delivered) return graph_.keep(node);
      merge_with_source(node);
      const NodeId source = node.arguments[0];
      if (changes_nothing(node)) return graph_.forward_to(source);
      const bool moves =
          is_view(node, ViewKind::reshape) && !uses.in_memory && can_move_past(source, node.shape, 0);
      return moves ? moved_past(source, node, uses, 0) : graph_.keep(node);
    });
  }

 private:
  void merge_with_source(Node& node) const {
    const Node& source = graph_[node.arguments[0]];
    if (node.view.kind > ViewKind::permute || !is_view(source, node.view.kind)) return;
    if (node.view.kind == ViewKind::permute) {
      for (Dim& axis : node.view.attributes) axis = source.view.attributes[axis.value()];
    }
    node.arguments[0] = source.arguments[0];
  }

  bool changes_nothing(const Node& node) const {
    const Dims& source = graph_[node.arguments[0]].shape;
    if (node.view.kind == ViewKind::reshape) return node.shape == source;
    if (node.view.kind == ViewKind::slice)
      return is_identical(node.shape, source) && node.view.attributes[3] == 1;
    return node.view.kind == ViewKind::permute &&
           std::ranges::is_sorted(node.view.attributes, {}, &Dim::value);
  }

  std::optional<SymbolicLayout> layout_of(NodeId id, int depth = 0) const {
    const Node& node = graph_[id];
    if (node.kind == NodeKind::input) return graph_.graph().inputs[node.immediate].layout;
    if (node.kind != NodeKind::view) return SymbolicLayout::row_major(node.shape);
    const auto source = depth < kDeepest ? layout_of(node.arguments[0], depth + 1) : std::nullopt;
    return source ? source->after(node.view) : std::nullopt;
  }

  // Whether it is a map that nothing else reads, all of whose arguments take the shape with no copy.
  bool can_move_past(NodeId id, const Dims& shape, int depth) const {
    const Node& node = graph_[id];
    if (node.kind != NodeKind::map || node.shape.empty() || graph_.uses(id).count != 1 || depth > kDeepest)
      return false;
    return std::ranges::all_of(node.arguments, [&](NodeId argument) {
      if (graph_.uses(argument).changes) return false;
      const std::optional<SymbolicLayout> layout = layout_of(argument);
      return graph_[argument].shape.empty() || (layout && layout->after({ViewKind::reshape, shape}));
    });
  }

  NodeId moved_past(NodeId id, const Node& reshape, const Uses& uses, int depth) {
    Node node = graph_[id];
    node.shape = reshape.shape;
    for (NodeId& argument : node.arguments) {
      if (graph_[argument].shape.empty()) continue;
      if (can_move_past(argument, reshape.shape, depth + 1)) {
        argument = moved_past(argument, reshape, {1}, depth + 1);
        continue;
      }
      Node view = reshape;
      view.dtype = graph_[argument].dtype;
      view.arguments = {argument};
      argument = graph_.add(std::move(view), {1});
    }
    return graph_.add(std::move(node), uses);
  }

  Rewriter graph_;
};

}  // namespace

Graph simplify_layouts(Graph graph) { return Layouts(std::move(graph)).run(); }

}  // namespace glassine::graph
