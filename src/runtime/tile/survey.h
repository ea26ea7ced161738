// A run of a kernel's integer statements alone, which shows what its blocks would touch and cost.
#pragma once

#include <optional>

#include "runtime/tile/frame.h"

namespace glassine::tiles {

struct Survey {
  Frame::Cost cost;
  bool is_independent = false;  // No piece touches what another writes.
};

// Of a loop cut into `pieces` runs of passes. Nothing where its integers fail, or depend on what it writes.
std::optional<Survey> survey_loop(const Frame& frame, const Statement& loop, int64_t pieces);

// Of a kernel whose parameters have no memory yet. Nothing where its integers fail, or read a tensor.
std::optional<Frame::Cost> survey_kernel(const Frame& frame);

}  // namespace glassine::tiles
