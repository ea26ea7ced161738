// Python's collector stops the step.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

inline std::optional<Finding> garbage_collection(const RankFacts& facts) {
  constexpr double kLeastShare = 0.03;
  const double paused_ns = facts.path[Cause::garbage_collection];
  if (!facts.reaches(paused_ns, kLeastShare)) return {};
  const double gain_ns = facts.gain_without(Cause::garbage_collection);
  if (!facts.reaches(gain_ns, kLeastShare)) return {};
  const Piece& longest = facts.longest[static_cast<size_t>(Cause::garbage_collection)];
  return Finding{"garbage_collection",
                 "Python's garbage collector stops the step",
                 gain_ns,
                 fmt::format("It runs in {} of {}, for {} on average. Its longest pause is {}.",
                             facts.steps_with(Cause::garbage_collection), counted(facts.steps, "step"),
                             facts.describe(paused_ns), duration_text(longest.duration_ns())),
                 "Call gc.freeze() once the model and the data are set up, and remove any gc.collect() from "
                 "the loop. On several ranks, call gc.disable() and collect on all of them at the same step.",
                 facts.source(longest.span)};
}

}  // namespace glassine::profiler::rules
