#include "profiler/analysis/steps.h"

#include <algorithm>

#include "profiler/analysis/intervals.h"

namespace glassine::profiler {

StepTimes step_times(const Trace& trace) {
  const Spans& spans = trace.spans;
  IntervalUnion kernels, kernels_or_compiling;
  int64_t first_ns = trace.steps.empty() ? INT64_MAX : trace.steps.front().start_ns;
  int64_t last_ns = trace.steps.empty() ? INT64_MIN : trace.steps.back().end_ns;
  for (size_t span = 0; span < spans.size(); ++span) {
    const int64_t start_ns = spans.start_ns[span], end_ns = spans.end_ns(span);
    first_ns = std::min(first_ns, start_ns);
    last_ns = std::max(last_ns, end_ns);
    if (spans.is_kernel(span)) kernels.add(start_ns, end_ns);
    if (spans.is_kernel(span) || trace.strings[spans.type[span]] == "compile") {
      kernels_or_compiling.add(start_ns, end_ns);
    }
  }
  const auto split = [&](int64_t start_ns, int64_t end_ns) {
    const int64_t duration_ns = end_ns - start_ns, kernels_ns = kernels.total_within(start_ns, end_ns);
    const int64_t known_ns = kernels_or_compiling.total_within(start_ns, end_ns);
    return TimeSplit{duration_ns, kernels_ns, known_ns - kernels_ns, duration_ns - known_ns};
  };

  StepTimes times;
  if (first_ns <= last_ns) times.whole = split(first_ns, last_ns);
  if (trace.steps.empty()) return times;

  for (const Step& step : trace.steps) {
    const TimeSplit parts = split(step.start_ns, step.end_ns);
    times.steps.push_back({step.number, parts});
    times.all_steps.duration_ns += parts.duration_ns;
    times.all_steps.kernels_ns += parts.kernels_ns;
    times.all_steps.compile_ns += parts.compile_ns;
    times.all_steps.other_ns += parts.other_ns;
  }
  const auto count = static_cast<int64_t>(times.steps.size());
  const auto duration = [](const StepTime& step) { return step.split.duration_ns; };
  std::vector<StepTime> ranked = times.steps;
  const auto middle = ranked.begin() + (count - 1) / 2;
  std::ranges::nth_element(ranked, middle, {}, duration);
  times.median = *middle;
  times.slowest = *std::ranges::max_element(times.steps, {}, duration);
  times.mean_ns = times.all_steps.duration_ns / count;
  return times;
}

}  // namespace glassine::profiler
