// How the launches of compiled graphs are issued, where not simply one after the other.
#pragma once

#include <string>
#include <vector>

#include "runtime/graph/arena_plan.h"

namespace glassine::graph {

struct LaunchMode {
  int threads = 1, groups = 1;  // For independent launches.
  bool captures = false;
  std::vector<std::string> skipped;  // In lower case.

  // Whether a step is launched apart from the captured ones.
  bool skips(const Step& step) const;
  friend auto operator<=>(const LaunchMode&, const LaunchMode&) = default;
};

// Null for the plain one. Equal modes have one address, which lasts.
const LaunchMode* launch_mode();

// Per step, a number that is higher than that of any earlier step that it must follow.
std::vector<int32_t> waves_of(const Program& program, const ArenaPlan& plan);
// The first later step that must wait for this one or that begins a training step; else the number of steps.
size_t first_to_follow(const Program& program, const ArenaPlan& plan, size_t step);

}  // namespace glassine::graph
