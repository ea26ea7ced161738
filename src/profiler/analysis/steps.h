#pragma once

#include <vector>

#include "profiler/trace/trace.h"

namespace glassine::profiler {

// Where a stretch of wall time went. The parts add up to `duration_ns`.
struct TimeSplit {
  int64_t duration_ns = 0;
  int64_t kernels_ns = 0;  // Some kernel was running.
  int64_t compile_ns = 0;  // No kernel was, and some thread was in a host span of the category "compile".
  int64_t other_ns = 0;
};

struct StepTime {
  int64_t number = 0;
  TimeSplit split;
};

struct StepTimes {
  std::vector<StepTime> steps;
  TimeSplit all_steps;
  // `median` is a real step, the faster of the middle two for an even count. Zeros without steps.
  StepTime median, slowest;
  int64_t mean_ns = 0;
  TimeSplit whole;  // From the first event to the last, in a step or not.
};

StepTimes step_times(const Trace& trace);

}  // namespace glassine::profiler
