#pragma once

#include <string>
#include <vector>

#include "profiler/trace/rows.h"

namespace glassine::profiler {

// Times are per step, or for the whole recording if it marks no steps.
struct Finding {
  std::string kind, title;
  double cost_ns = 0;
  std::string evidence, advice, source;
  // The cost rests on an assumed speed-up, or on a comparison with other calls, and not on time that was
  // seen.
  bool is_estimate = false;
  bool has_prediction = true;

  // The rest is filled in after the rule.
  std::vector<int32_t> ranks;
  int64_t steps = 0;  // 0 if none are marked.
  double step_ns = 0, predicted_step_ns = 0;

  std::string_view confidence() const {
    constexpr int64_t kEnoughSteps = 3;
    const bool has_few = steps < kEnoughSteps;
    return steps == 0 || (is_estimate && has_few) ? "low" : is_estimate || has_few ? "medium" : "high";
  }
};

}  // namespace glassine::profiler
