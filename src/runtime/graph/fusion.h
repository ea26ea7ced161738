// Decides which nodes share a kernel, and drops those that nothing needs.
#pragma once

#include "runtime/graph/program.h"

namespace glassine::graph {

// A kernel. It runs where its last node, the anchor, stands in the graph, so node numbers serve as times.
struct Group {
  Dims space;                   // What it loops over.
  std::vector<NodeId> members;  // In order.

  NodeId anchor() const { return members.back(); }
};

struct Fusion {
  std::vector<Group> groups;  // In order.
  // Per node, the anchor of the last group that reads it or a view of it. Results are read after all.
  std::vector<NodeId> last_read;
};

Fusion fuse(const Graph& graph, const ScheduleOptions& options);

}  // namespace glassine::graph
