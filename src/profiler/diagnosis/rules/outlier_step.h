// A few steps take far longer than the others.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

inline std::optional<Finding> outlier_step(const RankFacts& facts) {
  constexpr double kLeastSteps = 5, kLeastFactor = 2, kLeastExcessNs = 20e6, kLeastShare = 0.05;
  if (facts.steps < kLeastSteps) return {};
  const auto first = facts.digest.steps.begin() + facts.digest.warm_up, last = facts.digest.steps.end();
  std::vector<double> durations_ns;
  for (auto step = first; step != last; ++step)
    durations_ns.push_back(static_cast<double>(step->duration_ns));
  const double median_ns = median(durations_ns);
  CauseTimes usual, excess;
  std::vector<const StepCauses*> outliers;
  for (auto step = first; step != last; ++step) {
    const auto duration_ns = static_cast<double>(step->duration_ns);
    const bool is_outlier =
        duration_ns > kLeastFactor * median_ns && duration_ns - median_ns > kLeastExcessNs;
    if (is_outlier) outliers.push_back(&*step);
    (is_outlier ? excess : usual).add(step->path);
  }
  if (outliers.empty()) return {};
  const auto count = static_cast<double>(outliers.size());
  excess.add(usual, -count / (facts.steps - count));
  const double cost_ns = excess.total() / facts.steps;
  // These have rules of their own, which say more.
  const Cause cause = excess.largest();
  if (cause == Cause::garbage_collection || cause == Cause::data_loading ||
      (cause == Cause::compilation && facts.steps_with(cause) > 1))
    return {};
  if (!facts.reaches(cost_ns, kLeastShare)) return {};
  const StepCauses& worst = **std::ranges::max_element(outliers, {}, &StepCauses::duration_ns);
  const Piece& piece = facts.longest[static_cast<size_t>(cause)];
  const Row span = piece.start_ns >= worst.start_ns && piece.start_ns < worst.start_ns + worst.duration_ns
                       ? piece.span
                       : kNoRow;
  return Finding{"outlier_step",
                 "A few steps are far slower than the rest",
                 cost_ns,
                 fmt::format("Step {} takes {}, where the median is {}. Over twice the median: {} of {}. The "
                             "extra time is mostly {}{}.",
                             worst.number, format_duration(worst.duration_ns), duration_text(median_ns),
                             outliers.size(), counted(facts.steps, "step"), words_of(cause),
                             span == kNoRow ? "" : ", in " + brief(facts.trace.name_of(span))),
                 fmt::format("Look at step {} in the report's timeline. Checkpoints, evaluation and logging "
                             "can run less often, or in the background.",
                             worst.number),
                 facts.source(span)};
}

}  // namespace glassine::profiler::rules
