// The step waits for transfers that no computing hides. Waiting for other ranks is not counted.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

inline void exposed_communication(const ClusterFacts& facts, std::vector<Finding>& findings) {
  constexpr double kLeastShare = 0.1;
  const auto count = static_cast<double>(facts.ranks.size());
  double cost_ns = 0, exposed_ns = 0, waiting_ns = 0;
  std::vector<int32_t> ranks;
  for (size_t index = 0; index < facts.ranks.size(); ++index) {
    const RankDigest& rank = facts.ranks[index];
    const double own_ns = rank.mean(&StepCauses::path)[Cause::communication],
                 waited_ns = std::min(facts.cluster.ranks[index].wait_ns, own_ns);
    cost_ns += std::max(rank.communication_gain_ns - waited_ns, 0.0) / count;
    exposed_ns += own_ns / count;
    waiting_ns += waited_ns / count;
    if (own_ns > 0) ranks.push_back(rank.rank);
  }
  if (!facts.reaches(cost_ns, kLeastShare)) return;
  const bool is_whole = facts.cluster.matched > 0 && facts.cluster.world_size <= std::ssize(facts.ranks);
  std::string evidence =
      fmt::format("Collectives are on the critical path for {}.", facts.describe(exposed_ns));
  if (facts.cluster.matched > 0)
    evidence += fmt::format(" Of that, {} is waiting for other ranks.", duration_text(waiting_ns));
  if (!is_whole) evidence += " Waiting for ranks that were not matched cannot be told from transfer.";
  const auto main = std::ranges::max_element(facts.cluster.collectives, {}, [](const CollectiveRow& row) {
    return row.transfer_ns * row.calls_per_step;
  });
  if (main != facts.cluster.collectives.end()) {
    evidence += fmt::format(" The costliest is {}{}", main->message.type,
                            main->message.bytes > 0 ? " of " + format_bytes(main->message.bytes) : "");
    evidence += std::isnan(main->bus_gigabytes_per_s()) || !is_whole
                    ? "."
                    : fmt::format(", at a bus bandwidth of {:.3g} GB/s.", main->bus_gigabytes_per_s());
  }
  findings.push_back(
      {.kind = "exposed_communication",
       .title = "Communication is not hidden behind computing",
       .cost_ns = cost_ns,
       .evidence = evidence,
       .advice = facts.advise(
           {.other = "Start each collective as soon as its data is ready and compute meanwhile, send 16-bit "
                     "gradients, or accumulate gradients over several batches.",
            .pytorch =
                "Overlap it: use async_op=True, DistributedDataParallel's buckets or FSDP's prefetching. "
                "Send less with bf16_compress_hook, or accumulate gradients under no_sync().",
            .jax = "Turn on XLA's latency-hiding scheduler, shard so that less is gathered, or raise the "
                   "batch size per device."}),
       .is_estimate = !is_whole,
       .ranks = ranks});
}

}  // namespace glassine::profiler::rules
