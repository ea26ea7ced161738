// Packs a program's temporary buffers into one arena.
#pragma once

#include <span>

#include "runtime/graph/program.h"

namespace glassine::graph {

struct ArenaPlan {
  std::vector<int64_t> offsets;  // Per buffer, in bytes; 0 for inputs and outputs.
  std::vector<int64_t> sizes;    // Likewise.
  int64_t bytes = 0;
};

// Buffers that are never needed at the same step share memory.
ArenaPlan plan_arena(const Program& program, std::span<const int64_t> symbols);

}  // namespace glassine::graph
