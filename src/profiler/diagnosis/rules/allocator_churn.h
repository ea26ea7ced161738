// Memory goes back to the system or the driver, and is fetched again, step after step.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

inline std::optional<Finding> allocator_churn(const RankFacts& facts) {
  constexpr double kLeastShare = 0.03, kLeastBytes = 64 << 20;
  // A pool that only grows is warming up, or leaks.
  double fetched = 0, returned = 0;
  const MemoryPoint* last = nullptr;
  for (const MemoryPoint& point : facts.digest.memory.points) {
    if (point.reserved <= 0 && (point.reserved != 0 || point.allocated != 0)) continue;
    if (last != nullptr && point.time_ns >= facts.steady.start_ns && point.time_ns < facts.steady.end_ns) {
      const double change = static_cast<double>(point.reserved) - static_cast<double>(last->reserved);
      (change > 0 ? fetched : returned) += std::abs(change) / facts.steps;
    }
    last = &point;
  }
  const double churned = std::min(fetched, returned);
  const bool recurs =
      static_cast<double>(facts.steps_with(Cause::allocation)) >= std::max(facts.steps / 2, 2.0);
  const double gain_ns = recurs ? facts.gain_without(Cause::allocation) : 0;
  const bool is_slow = facts.reaches(gain_ns, kLeastShare);
  if (!is_slow && (churned < kLeastBytes || facts.steps < 2)) return {};
  std::string evidence;
  if (churned >= kLeastBytes)
    evidence = fmt::format(
        "The pool gives back {} a step, and fetches it again. Touching new memory costs more than the trace "
        "shows. ",
        format_bytes(std::llround(std::min(churned, 1e18))));
  if (recurs)
    evidence += fmt::format("Calls such as {} take {}.", facts.main_name(Cause::allocation),
                            facts.describe(facts.path[Cause::allocation]));
  return Finding{
      "allocator_churn",
      "Memory is released and fetched again",
      gain_ns,
      std::string(trim(evidence)),
      facts.advise(
          {.other = "Keep buffers from step to step, or take them from a pool.",
           .pytorch = "Remove any empty_cache() from the loop. If memory is nearly full, lower the batch "
                      "size, or set expandable_segments:True in the allocator's PYTORCH_*_ALLOC_CONF.",
           .glassine = "Remove any gs.ms_memory_recycle() from the loop, and keep tensors' sizes the same "
                       "from step to step."}),
      facts.source(facts.longest_span(Cause::allocation)),
      !is_slow,
      is_slow};
}

}  // namespace glassine::profiler::rules
