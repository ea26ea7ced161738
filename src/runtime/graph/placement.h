// Where each value of a graph lives, while its program is put together step by step.
#pragma once

#include "runtime/graph/fusion.h"
#include "runtime/graph/program.h"

namespace glassine::graph {

class Placement {
 public:
  Placement(const Graph& graph, const Fusion& fusion, Program& program);

  // May add a step, for a reshape that strides cannot express.
  Place of(NodeId id);
  // Adds a step that makes a row-major copy.
  Place packed(const Place& place);

  // These choose the place of a value that `step` is about to store at `time`. The step's reads must be
  // complete. A value that is to be written back goes straight into its input where that is safe.
  Place for_new(NodeId id, NodeId time, const Step& step);
  // For a routine's result, which may take the place of that operand.
  Place for_overwriting(NodeId id, NodeId time, const Step& step, size_t operand);
  // For an update or scatter, the elements to write: in its base's own memory, or else in a copy.
  // A replacement that is computed from that memory is staged in a temporary.
  Place for_modified(NodeId id, const Step& step);

  void add(Step step);
  // Delivers the outputs and the remaining write-backs.
  void finish();

 private:
  Place temporary(const Dims& shape, DType dtype);
  Place temporary(const Node& node) { return temporary(node.shape, node.dtype); }
  void settle(NodeId id, const Place& place);
  void copy(const Place& from, const Place& to);
  SymbolicLayout target_layout(const Node& node, const SymbolicLayout& base) const;
  bool is_free(NodeId id, BufferId buffer, NodeId time) const;
  bool has_no_hazard(NodeId id, const Place& place, const Step& step) const;
  int32_t alias_class(BufferId buffer) const;

  const Graph& graph_;
  const Fusion& fusion_;
  Program& program_;
  std::vector<std::optional<Place>> places_;
  std::vector<BufferId> destinations_;  // Per node, the input that it is on its way to.
  std::vector<NodeId> needed_until_;    // Per alias class, the last read of what it holds.
  int32_t input_classes_ = 0;
  std::optional<std::pair<Place, Place>> staged_;  // A copy that must follow the step being written.
};

}  // namespace glassine::graph
