// A graph as a flat list of launches over buffers. Its sizes may still be symbolic.
#pragma once

#include <optional>
#include <string>

#include "runtime/graph/graph.h"

namespace glassine::graph {

using BufferId = int32_t;
inline constexpr BufferId kNoBuffer = -1;  // For an operand that is only a position.

struct Buffer {
  enum class Kind : uint8_t { input, output, temporary };
  Kind kind = Kind::temporary;
  int32_t number = 0;  // Among the inputs or the outputs.
  Dim bytes;
  int32_t alias_class = 0;  // Of an input.
  bool is_blank = false;    // It may be read before it is written.
};

// Where a value's elements lie.
struct Place {
  BufferId buffer = kNoBuffer;
  DType dtype = DType::int64;
  SymbolicLayout layout;

  friend bool operator==(const Place&, const Place&) = default;
};

struct Access {
  Place place;                          // In the value's own shape, or of rank 0.
  std::optional<int64_t> indexed_axis;  // Of a gather or scatter.
  bool is_written = false;
};

struct Step {
  std::string name, type;      // For profiles.
  std::vector<int32_t> calls;  // Likewise: the `Node::call`s that it serves, the main one first.
  std::vector<Access> operands;
  // With a routine, the operands are its inputs and then its results, and there is no body.
  const kernel::RoutineKind* routine = nullptr;
  Attributes attributes;
  kernel::Body body;
  Dims space;
  uint32_t reduced = 0;
  std::optional<IndexCheck> check;
  // With both a routine and a body, the body is an epilogue, whose operands follow the routine's this many.
  int32_t routine_operands = 0;

  bool communicates() const { return routine && routine->communicates != kernel::Communicates::no; }
};

struct Output {
  Dims shape;
  DType dtype;
};

// Nothing runs before a check that precedes it in the graph.
struct Program {
  int32_t input_count = 0;
  std::vector<Output> outputs;  // Row-major.
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<StepMark> marks;
  bool reuses_buffers = true;
};

struct ScheduleOptions {
  bool fuses_ops = true;    // Otherwise only the nodes of one op share a kernel.
  bool keeps_dead = false;  // Computes what nothing reads.
};

// Fuses the graph, and gives each stored value a buffer.
Program schedule(const Graph& graph, const ScheduleOptions& options = {});

}  // namespace glassine::graph
