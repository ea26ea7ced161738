// The graph of primitives that every op lowers to. It is pure, and its sizes may be symbolic.
#pragma once

#include <string_view>
#include <vector>

#include "recorder/recorder.h"
#include "runtime/kernel/ir.h"
#include "runtime/kernel/routine.h"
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
  map,           // (arguments of `opcode`)
  gather,        // (source, index) along axis `immediate`.
  check,         // (condition, culprit, result); fails as Graph::checks[immediate] says.
  reduce,        // (source) over the axes in the bit mask `immediate`, which stay with size 1.
  scatter,       // (base, index, value) along axis `immediate`, written or added as `store` says.
  update,        // (base, a chain of views of base, replacement): base with those elements replaced.
  blank,         // Memory that updates will fill.
  call,          // (inputs of `routine`): its first result.
  extra_result,  // (call): a further result. These follow their call directly.
};

struct Node {
  NodeKind kind;
  DType dtype;
  Dims shape;
  SmallVector<NodeId, 3> arguments;
  int64_t immediate = 0;
  kernel::Opcode opcode = kernel::Opcode::copy;
  kernel::StoreKind store = kernel::StoreKind::sum;
  View view{};
  const kernel::RoutineKind* routine = nullptr;
  Attributes attributes{};  // Of the routine.
  std::string_view label;   // The op that it came from.
  int32_t call = -1;        // That op's place in the record: the number of its first result.
  int32_t stretch = 0;      // Rises wherever the program enters or leaves a backward pass or a recomputation.

  bool computes() const { return kind >= NodeKind::map; }
  bool communicates() const { return routine && routine->communicates != kernel::Communicates::no; }
  bool reads_elementwise(size_t argument) const {
    const bool starts_with_whole_tensor =
        kind == NodeKind::gather || kind == NodeKind::scatter || kind == NodeKind::update;
    return computes() && kind < NodeKind::call && !(starts_with_whole_tensor && argument == 0);
  }
};

// The words of the error for an index out of range, or another integer that an op cannot take.
struct IndexCheck {
  enum class Kind : uint8_t {
    index,
    natural,  // It cannot count from the end.
    class_number,
    divisor,
  };
  std::string_view op, argument;
  Dim size;
  Kind kind = Kind::index;
  int32_t call = -1;  // As in Node.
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

  // The value whose memory a node would rather change than copy, or -1.
  NodeId modified_by(NodeId id) const {
    const Node& node = nodes[id];
    if (node.kind == NodeKind::update || node.kind == NodeKind::scatter) return node.arguments[0];
    const NodeId call = node.kind == NodeKind::extra_result ? node.arguments[0] : id;
    const Node& caller = nodes[call];
    if (caller.kind != NodeKind::call || !caller.routine->overwrites) return -1;
    const int input = caller.routine->overwrites(id - call, caller.attributes);
    return input < 0 ? -1 : caller.arguments[input];
  }

  // The node under any views.
  NodeId root_of(NodeId id) const {
    while (nodes[id].kind == NodeKind::view) id = nodes[id].arguments[0];
    return id;
  }
};

}  // namespace glassine::graph
