// The host waits for the device, which then runs dry until the host has caught up.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

inline std::optional<Finding> synchronisation(const RankFacts& facts) {
  constexpr double kLeastShare = 0.05;
  // Idle time with another cause belongs to that cause's rule.
  const double idle_ns =
      facts.idle.sum({Cause::dispatch, Cause::host_code, Cause::launch, Cause::synchronisation, Cause::copy});
  if (!facts.reaches(idle_ns, kLeastShare)) return {};
  double waits = 0, waited_ns = 0;
  Piece longest{0, 0, kNoRow, Cause::unknown};
  facts.graph.for_each_wait([&](size_t step, const Piece& wait) {
    if (step < facts.digest.warm_up) return;
    waits += 1 / facts.steps;
    waited_ns += wait.duration_ns() / facts.steps;
    if (wait.duration_ns() > longest.duration_ns()) longest = wait;
  });
  // A single wait may only end the recording.
  if (waits * facts.steps < 1.5) return {};
  if (!facts.reaches(waited_ns, kLeastShare) || !facts.reaches(facts.gain_without_waits(), kLeastShare))
    return {};
  return Finding{
      "synchronisation",
      "The host waits for the device, which then runs dry",
      std::min(facts.gain_without_waits(), idle_ns),
      fmt::format("The host blocks in {} for {}, longest in {}. After each, the device has nothing queued.",
                  counted(waits, "call"), facts.describe(waited_ns), facts.place_of(longest.span)),
      facts.advise(
          {.other = "Keep values on the device, read them every few steps, and copy asynchronously from "
                    "pinned memory.",
           .pytorch = "Avoid .item(), .cpu(), print(tensor), nonzero() and branches on tensors inside the "
                      "step; log every few steps, and copy with non_blocking=True from pinned memory.",
           .jax = "Avoid block_until_ready(), float() and np.asarray() on results inside the loop; log every "
                  "few steps.",
           .mindspore = "Avoid asnumpy(), print(tensor) and branches on tensors inside the step; log every "
                        "few steps."}),
      facts.source(longest.span)};
}

}  // namespace glassine::profiler::rules
