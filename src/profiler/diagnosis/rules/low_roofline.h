// Costly operators run far below what the device can do.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

inline std::optional<Finding> low_roofline(const RankFacts& facts) {
  // Shorter calls are bound by latency. A good kernel is taken to reach half of the roof.
  constexpr double kShortestCallNs = 50'000, kLowShare = 0.15, kReachableShare = 0.5, kLeastShare = 0.1;
  const std::vector<RooflineRow>& rows = facts.work.rows;
  const auto removable = [&](const RooflineRow& row) {
    const bool is_low = row.limit_ns > 0 && row.share() < kLowShare &&
                        row.time_ns >= kShortestCallNs * static_cast<double>(row.calls);
    // The count of other kernels' FLOPs takes an `exp` or a gather for as cheap as an addition.
    return is_low && row.is_product ? 1 - row.share() / kReachableShare : 0;
  };
  std::vector<std::pair<Row, double>> shares;
  for (const auto& [kernel, row] : facts.work.kernels) {
    if (const double share = removable(rows[row]); share > 0) shares.emplace_back(kernel, share);
  }
  const double gain_ns = facts.gain_from(shares, kLeastShare);
  if (!facts.reaches(gain_ns, kLeastShare)) return {};
  const auto worst = std::ranges::max_element(
      rows, {}, [&](const RooflineRow& row) { return removable(row) * row.time_ns; });
  const auto example =
      std::ranges::find(facts.work.kernels, worst - rows.begin(), &std::pair<Row, uint32_t>::second);
  return Finding{
      "low_roofline",
      "Operators run far below the roofline",
      gain_ns,
      fmt::format("{} on {} [{}] takes {} at {:.3g} GFLOP/s, which is {:.1f}% of its {} limit.",
                  brief(worst->op), worst->dtype, shorten(worst->shapes, 60),
                  facts.describe(worst->time_ns / facts.steps), worst->flops / worst->time_ns,
                  100 * worst->share(), worst->is_memory_bound ? "memory" : "compute"),
      facts.advise(
          {.other = "Make the sizes multiples of 16 or 64, keep the operands contiguous, and join small "
                    "products into larger ones.",
           .pytorch = "Make the sizes multiples of 16 or 64, and join small products into larger ones. For "
                      "convolutions, try channels_last and torch.backends.cudnn.benchmark = True.",
           .glassine = "Use float32 or bfloat16, for which products have tuned kernels, and join small "
                       "products into larger ones."}),
      facts.source(example->first),
      true};
}

}  // namespace glassine::profiler::rules
