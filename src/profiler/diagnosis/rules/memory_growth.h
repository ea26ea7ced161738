// Each step leaves more memory allocated than the one before.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

inline std::optional<Finding> memory_growth(const RankFacts& facts) {
  constexpr double kLeastSteps = 4, kMostSteps = 0.8, kLeastBytes = 1 << 20, kLeastShareOfPeak = 0.01;
  const MemoryCurve& memory = facts.digest.memory;
  if (memory.points.empty() || facts.steps < kLeastSteps) return {};
  // The first step may still be making the optimizer's state.
  const std::vector<Step>& steps = facts.graph.windows();
  const Extent range{steps[facts.digest.warm_up].end_ns, steps.back().end_ns};
  double rises = 0;
  for (size_t index = facts.digest.warm_up + 1; index < steps.size(); ++index)
    rises += memory.allocated_at(steps[index].end_ns) > memory.allocated_at(steps[index - 1].end_ns) ? 1 : 0;
  const double grown = static_cast<double>(memory.allocated_at(range.end_ns)) -
                       static_cast<double>(memory.allocated_at(range.start_ns));
  if (rises < kMostSteps * (facts.steps - 1) ||
      grown < std::max(kLeastBytes, kLeastShareOfPeak * static_cast<double>(memory.peak().allocated)))
    return {};
  const std::vector<MemoryHolder> holders = memory_holders(facts.trace, memory.device, range);
  const bool is_named = !holders.empty() && !holders.front().op.empty();
  return Finding{
      "memory_growth",
      "Memory grows with every step",
      0,
      fmt::format("{} holds {} more after each step.{}", printable(memory.device),
                  format_bytes(std::llround(grown / (facts.steps - 1))),
                  is_named ? fmt::format(" Of what stays, {} comes from {}.",
                                         format_bytes(holders.front().bytes), brief(holders.front().op))
                           : ""),
      facts.advise({.other = "Look for tensors that are kept from step to step, in a list, a log or a cache. "
                             "Keep numbers instead.",
                    .pytorch = "Look for tensors that are kept from step to step, such as losses in a list "
                               "or a sum. Keep .item() or .detach() of them, which lets their graph go."}),
      is_named ? printable(holders.front().source) : "",
      false,
      false};
}

}  // namespace glassine::profiler::rules
