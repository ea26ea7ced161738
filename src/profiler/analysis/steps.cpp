#include "profiler/analysis/steps.h"

#include <algorithm>

#include "profiler/analysis/intervals.h"

namespace glassine::profiler {
namespace {

// The time before a moment that computing covers; that it and communication cover; and so on.
using Covered = std::array<int64_t, 4>;

// For moments in order of time.
std::vector<Covered> covered_before(const Trace& trace, const std::vector<int64_t>& moments) {
  const Spans& spans = trace.spans;
  std::array<UnionLength, 4> unions;
  std::vector<Covered> covered;
  Memo<bool> compiles;
  Row span = 0;
  for (const int64_t moment : moments) {
    for (; span < spans.size() && spans.start_ns[span] < moment; ++span) {
      const StringId category = spans.category[span];
      if (!spans.is_kernel(span) &&
          !compiles.get(category, [&] { return trace.strings[category] == kCompileCategory; }))
        continue;
      const size_t first = spans.is_kernel(span) ? static_cast<size_t>(spans.kind[span]) - 1 : 3;
      for (size_t index = first; index < unions.size(); ++index)
        unions[index].add(spans.start_ns[span], spans.end_ns(span));
    }
    Covered& totals = covered.emplace_back();
    for (size_t index = 0; index < unions.size(); ++index) totals[index] = unions[index].total_before(moment);
  }
  return covered;
}

void split_spans(const Trace& trace, StepSplits& splits) {
  const Extent extent = extent_of(trace);
  if (extent.empty()) return;
  std::vector<int64_t> moments{extent.start_ns, extent.end_ns};
  for (const Step& step : trace.steps) moments.insert(moments.end(), {step.start_ns, step.end_ns});
  std::ranges::sort(moments);
  const std::vector<Covered> covered = covered_before(trace, moments);
  const auto split = [&](int64_t start_ns, int64_t end_ns) {
    const auto at = [&](int64_t moment) {
      return covered[std::ranges::lower_bound(moments, moment) - moments.begin()];
    };
    Covered within = at(end_ns);
    std::ranges::transform(within, at(start_ns), within.begin(), std::minus());
    const int64_t duration_ns = end_ns - start_ns;
    return TimeSplit{duration_ns,           within[0],
                     within[1] - within[0], within[2] - within[1],
                     within[3] - within[2], duration_ns - within[3]};
  };
  splits.whole = split(extent.start_ns, extent.end_ns);
  for (const Step& step : trace.steps)
    splits.steps.push_back({step.number, step.start_ns, split(step.start_ns, step.end_ns)});
}

// Of several devices, a step lasts as long as on the slowest.
void split_step_table(const std::vector<StepTime>& table, StepSplits& splits) {
  std::map<int64_t, TimeSplit> steps;
  for (const StepTime& row : table) {
    const int64_t other_ns = std::max<int64_t>(row.duration_ns() - row.computing_ns - row.exposed_ns, 0);
    if (TimeSplit& step = steps[row.step]; row.duration_ns() >= step.duration_ns)
      step = {row.duration_ns(), row.computing_ns, row.exposed_ns, 0, 0, other_ns};
  }
  for (const auto& [number, split] : steps) {
    splits.whole.add(split);
    if (number != kUnknown) splits.steps.push_back({.number = number, .split = split});
  }
}

}  // namespace

StepSplits step_splits(const Trace& trace) {
  StepSplits splits;
  if (trace.given.step_times.empty()) {
    split_spans(trace, splits);
  } else {
    split_step_table(trace.given.step_times, splits);
  }
  if (trace.selected_splits) splits.steps = *trace.selected_splits;
  if (splits.steps.empty()) return splits;

  for (const StepSplit& step : splits.steps) splits.all_steps.add(step.split);
  const auto count = static_cast<int64_t>(splits.steps.size());
  const auto duration = [](const StepSplit& step) { return step.split.duration_ns; };
  std::vector<StepSplit> ranked = splits.steps;
  const auto middle = ranked.begin() + (count - 1) / 2;
  std::ranges::nth_element(ranked, middle, {}, duration);
  splits.median = *middle;
  splits.slowest = *std::ranges::max_element(splits.steps, {}, duration);
  splits.mean_ns = splits.all_steps.duration_ns / count;
  return splits;
}

}  // namespace glassine::profiler
