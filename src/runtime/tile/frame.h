// The integers and buffers of a running kernel, and the statements that touch nothing else.
#pragma once

#include <algorithm>

#include "runtime/kernel/routine.h"
#include "runtime/tile/program.h"

namespace glassine::tiles {

struct Buffer {
  std::byte* data = nullptr;
  Layout layout;
  Shape valid;
};

// The values of a loop's index.
struct Passes {
  int64_t start, step, count;
};

struct Frame {
  // Any statement but a guard, a loop or a block. It gives a new buffer its shape, but no memory.
  void execute(const Statement& statement);
  Passes passes_of(const Statement& loop) const;

  // Hands `visit` the statements of the path whose guards hold, and the preludes on the way to it.
  template <class Visit>
  void walk(const Body& body, const Visit& visit) {
    const auto goes_on = [&](const Statement& statement) {
      if (statement.action == Action::guard)
        return (slots[statement.slots[0]] != 0) == (statement.subject != 0);
      visit(statement);
      return true;
    };
    for (const Path& path : body) {
      if (!std::ranges::all_of(path.prelude, goes_on)) continue;
      for (const Statement& statement : path.statements) visit(statement);
      return;
    }
  }

  // The same for some passes of a loop.
  template <class Visit>
  void walk(const Statement& loop, const Passes& passes, int64_t first, int64_t end, const Visit& visit) {
    for (int64_t pass = first; pass < end; ++pass) {
      slots[loop.slots[0]] = passes.start + pass * passes.step;
      walk(program->bodies[loop.subject], visit);
    }
  }

  // Of a node of `group`, over all its tiles.
  int64_t size_of(const Group& group, const Node& node, size_t axis) const {
    return slots[group.sizes[node.shape[axis]].slot];
  }
  // Arithmetic operations, as a profile counts them, and elements read or written.
  struct Cost {
    double flops = 0, elements = 0;
    double products = 0;  // Those of the flops that are in matrix products.

    double work() const { return flops + 2 * elements; }
  };
  Cost cost_of(const Group& group) const;

  const Program* program;
  std::vector<int64_t> slots;
  std::vector<Buffer> buffers;
};

// Before the first statement, and with no memory yet.
Frame first_frame(const Program& program, kernel::Arrays parameters);

inline int64_t as_count(double cost) { return static_cast<int64_t>(std::min(cost, 0x1p62)); }

// Where piece `piece` of `pieces` about equal ones starts.
inline int64_t start_of_piece(int64_t count, int64_t pieces, int64_t piece) {
  return count / pieces * piece + std::min(piece, count % pieces);
}

}  // namespace glassine::tiles
