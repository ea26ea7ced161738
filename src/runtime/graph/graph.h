// The graph of primitives that every op lowers to. It is pure, and its sizes may be symbolic.
#pragma once

#include <string_view>
#include <vector>

#include "recorder/recorder.h"
#include "runtime/kernel/ir.h"
#include "runtime/tensor/layout.h"

namespace glassine::graph {

// A node's arguments come before it.
using NodeId = int32_t;

enum class NodeKind : uint8_t {
  input,     // Number `immediate`.
  constant,  // Of rank 0, with `immediate` as in kernel::Opcode::constant.
  iota,      // 0, 1, 2 and so on.
  view,      // (source)
  // The rest compute. Their elementwise arguments have the shape that they loop over, or rank 0.
  map,          // (arguments of `opcode`)
  gather,       // (source, index) along axis `immediate`.
  check,        // (condition, culprit, result); fails as Graph::checks[immediate] says.
  reduce,       // (source) over the axes in the bit mask `immediate`, which stay with size 1.
  scatter_add,  // (base, index, addend) along axis `immediate`.
  update,       // (base, a chain of views of base, replacement): base with those elements replaced.
  matmul,       // (left, right), float32, with equal batch axes.
};

struct Node {
  NodeKind kind;
  DType dtype;
  Dims shape;
  SmallVector<NodeId, 3> arguments;
  int64_t immediate = 0;
  kernel::Opcode opcode = kernel::Opcode::copy;
  kernel::StoreKind reduction = kernel::StoreKind::sum;
  View view{};
  std::string_view label;  // The op that it came from.

  bool computes() const { return kind >= NodeKind::map; }
};

// The words of the error for an index out of range.
struct IndexCheck {
  std::string_view op, argument;
  Dim size;
  bool is_class = false;  // A class number cannot count from the end.
};

struct Input {
  NodeId node;
  SymbolicLayout layout;
  int32_t alias_class;  // Inputs that may overlap in memory share one.
};

struct WriteBack {
  int32_t input;
  NodeId value;
};

// The end of a training step, for profiles.
struct StepMark {
  int32_t before;  // The node, or in a program the launch, that follows it.
  recorder::StepSource source;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Input> inputs;
  std::vector<NodeId> outputs;
  std::vector<WriteBack> write_backs;
  std::vector<IndexCheck> checks;
  std::vector<StepMark> marks;

  // The node under any views.
  NodeId root_of(NodeId id) const {
    while (nodes[id].kind == NodeKind::view) id = nodes[id].arguments[0];
    return id;
  }
};

}  // namespace glassine::graph
