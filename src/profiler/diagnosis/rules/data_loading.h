// The step waits for its batch.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

inline std::optional<Finding> data_loading(const RankFacts& facts) {
  constexpr double kLeastShare = 0.05;
  const double loading_ns = facts.path[Cause::data_loading];
  if (!facts.reaches(loading_ns, kLeastShare)) return {};
  const double gain_ns = facts.gain_without(Cause::data_loading);
  if (!facts.reaches(gain_ns, kLeastShare)) return {};
  const std::string loader = facts.main_name(Cause::data_loading);
  std::string evidence = fmt::format("{} takes {}.", loader, facts.describe(loading_ns));
  if (facts.digest.has_device)
    evidence +=
        fmt::format(" The device is idle for {} of that.", duration_text(facts.idle[Cause::data_loading]));
  const std::string_view in_pytorch =
      contains(loader, "MultiProcessing")
          ? "The workers cannot keep up. Raise the DataLoader's num_workers and prefetch_factor, set "
            "persistent_workers=True, or decode and augment ahead of time."
          : "Load in the background: give the DataLoader num_workers above 0, with persistent_workers=True, "
            "and pin_memory=True for a device.";
  constexpr std::string_view kInDatasets =
      "Raise num_parallel_workers in the data set's source and in map(), raise "
      "dataset.config.set_prefetch_size(), or decode and augment ahead of time.";
  return Finding{"data_loading",
                 "The step waits for data",
                 gain_ns,
                 evidence,
                 facts.advise({.other = "Prepare the next batch in the background while the step runs, or "
                                        "decode and augment ahead of time.",
                               .pytorch = in_pytorch,
                               .glassine = kInDatasets,
                               .jax = "Prefetch batches in the background, and put them on the device ahead "
                                      "of the step with jax.device_put.",
                               .mindspore = kInDatasets}),
                 facts.source(facts.longest_span(Cause::data_loading))};
}

}  // namespace glassine::profiler::rules
