// One stage of a pipeline has more to compute than the others, which wait for it.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

inline void stage_imbalance(const ClusterFacts& facts, std::vector<Finding>& findings) {
  constexpr double kLeastShare = 0.05;
  struct Stage {
    std::vector<int32_t> ranks;
    std::vector<double> compute_ns;
  };
  std::map<int32_t, Stage> stages;
  for (const RankDigest& rank : facts.ranks) {
    if (rank.stage < 0 || rank.steps.empty()) continue;
    stages[rank.stage].ranks.push_back(rank.rank);
    stages[rank.stage].compute_ns.push_back(rank.computing_ns);
  }
  if (stages.size() < 2) return;
  const auto load_ns = [](const auto& stage) { return median(stage.second.compute_ns); };
  double mean_ns = 0;
  for (const auto& stage : stages) mean_ns += load_ns(stage) / static_cast<double>(stages.size());
  const auto [lightest, heaviest] = std::ranges::minmax_element(stages, {}, load_ns);
  if (!facts.reaches(load_ns(*heaviest) - mean_ns, kLeastShare)) return;
  findings.push_back(
      {.kind = "stage_imbalance",
       .title = fmt::format("Pipeline stage {} has the most to compute", heaviest->first),
       .cost_ns = load_ns(*heaviest) - mean_ns,
       .evidence = fmt::format("Stage {} (rank {}) computes for {}, and stage {} (rank {}) for {}. Even "
                               "stages would each take {}.",
                               heaviest->first, shorten(ranks_text(heaviest->second.ranks), 40),
                               facts.describe(load_ns(*heaviest)), lightest->first,
                               shorten(ranks_text(lightest->second.ranks), 40),
                               duration_text(load_ns(*lightest)), duration_text(mean_ns)),
       .advice = fmt::format("Move layers from stage {} to stage {}. The first and last stages also have the "
                             "embedding and the loss, so they need fewer layers.",
                             heaviest->first, lightest->first),
       .is_estimate = true,
       .ranks = heaviest->second.ranks});
}

}  // namespace glassine::profiler::rules
