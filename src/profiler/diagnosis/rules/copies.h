// The step waits for copies and conversions.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

inline std::optional<Finding> copies(const RankFacts& facts) {
  const double least_share = facts.digest.has_device ? 0.05 : 0.15;
  if (!facts.reaches(facts.path[Cause::copy], least_share)) return {};
  const double gain_ns = facts.gain_without(Cause::copy);
  if (!facts.reaches(gain_ns, least_share)) return {};
  const Row longest = facts.longest_span(Cause::copy);
  constexpr std::string_view kOnCpu =
      "Keep tensors in the dtype and layout that their users need, and convert once, outside the step.";
  constexpr std::string_view kOnDevice =
      "Keep tensors on the device. Copy batches from pinned memory on another stream, ahead of the step that "
      "needs them.";
  return Finding{
      "copies",
      "The step waits for copies",
      gain_ns,
      fmt::format("Copies hold up the step for {}.{}", facts.describe(facts.path[Cause::copy]),
                  longest == kNoRow ? "" : fmt::format(" The longest is {}.", facts.place_of(longest))),
      facts.digest.has_device
          ? facts.advise({.other = kOnDevice,
                          .pytorch = "Keep tensors on the device. Give the DataLoader pin_memory=True, and "
                                     "copy with .to(device, non_blocking=True)."})
          : facts.advise(
                {.other = kOnCpu,
                 .pytorch = "Look for .to(), .clone() and .contiguous() inside the step. Keep tensors in the "
                            "dtype and layout that their users need, and convert once, outside it."}),
      facts.source(longest)};
}

}  // namespace glassine::profiler::rules
