// The other ranks of a stage keep waiting for the same one.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

// A sentence on how a rank's steps differ from its peers', and the cause of that.
inline std::pair<std::string, Cause> what_it_did(const ClusterFacts& facts, size_t index, double cost_ns) {
  const RankDigest& rank = facts.ranks[index];
  const auto first_start_ns = [&](size_t of) {
    const RankDigest& one = facts.ranks[of];
    return one.steps[one.warm_up].start_ns == kUnknown
               ? kUnknown
               : one.steps[one.warm_up].start_ns - facts.cluster.ranks[of].clock_offset_ns;
  };
  std::array<std::vector<double>, kCauseCount> peers_ns;
  std::vector<double> head_starts_ns;
  for (size_t other = 0; other < facts.ranks.size(); ++other) {
    const RankDigest& peer = facts.ranks[other];
    if (other == index || peer.stage != rank.stage || peer.arrivals.empty()) continue;
    const CauseTimes path = peer.mean(&StepCauses::path);
    for (size_t cause = 0; cause < kCauseCount; ++cause) peers_ns[cause].push_back(path.ns[cause]);
    if (first_start_ns(index) != kUnknown && first_start_ns(other) != kUnknown)
      head_starts_ns.push_back(static_cast<double>(first_start_ns(index) - first_start_ns(other)));
  }
  const CauseTimes own = rank.mean(&StepCauses::path);
  CauseTimes excess = own;
  for (size_t cause = 0; cause < kCauseCount; ++cause) excess.ns[cause] -= median(peers_ns[cause]);
  excess[Cause::communication] = 0;
  const Cause cause = excess.largest();
  const double behind_ns = median(head_starts_ns);
  if (behind_ns / static_cast<double>(rank.steady_steps()) > std::max(excess[cause], cost_ns / 3))
    return {fmt::format("It began its first step {} after them, for a reason before the recording.",
                        duration_text(behind_ns)),
            Cause::unknown};
  if (excess[cause] < cost_ns / 3) return {"No one cause stands out in its steps.", Cause::host_code};
  const auto part = std::ranges::find_if(
      rank.parts, [cause](const PathPart& one) { return one.cause == cause && !one.name.empty(); });
  const bool is_named = part != rank.parts.end() && part->steady_ns >= excess[cause] / 3;
  return {fmt::format("It spends {} on {}, where they spend {}{}.", duration_text(own[cause]),
                      words_of(cause), duration_text(own[cause] - excess[cause]),
                      is_named ? ", most of all in " + brief(part->name) : ""),
          cause == Cause::unknown ? Cause::host_code : cause};
}

inline void slow_rank(const ClusterFacts& facts, std::vector<Finding>& findings) {
  constexpr double kLeastShare = 0.05, kMostSteps = 0.75, kAlike = 0.8;
  std::vector<std::pair<double, size_t>> slow;
  for (size_t index = 0; index < facts.ranks.size(); ++index) {
    const RankInCluster& rank = facts.cluster.ranks[index];
    const double cost_ns = std::min(rank.holding_ns, rank.lateness_ns);
    const auto late_steps = std::ranges::count_if(
        rank.step_lateness_ns, [&](double late_ns) { return facts.reaches(late_ns, kLeastShare / 2); });
    if (facts.reaches(cost_ns, kLeastShare) &&
        static_cast<double>(late_steps) >= kMostSteps * facts.ranks[index].steps_with_arrivals)
      slow.emplace_back(cost_ns, index);
  }
  std::ranges::sort(slow, {}, [](const auto& rank) { return std::pair(-rank.first, rank.second); });
  // Ranks that are about as late share an entry.
  for (auto first = slow.begin(), last = first; first != slow.end(); first = last) {
    const auto [cost_ns, index] = *first;
    last = std::find_if(first, slow.end(),
                        [least_ns = kAlike * cost_ns](const auto& rank) { return rank.first < least_ns; });
    std::vector<int32_t> ranks;
    for (auto member = first; member != last; ++member) ranks.push_back(facts.ranks[member->second].rank);
    const RankInCluster& rank = facts.cluster.ranks[index];
    const auto [doing, cause] = what_it_did(facts, index, cost_ns);
    const std::string_view advice =
        cause == Cause::data_loading
            ? "Even out the data: check that rank's shard, its storage and its loader's workers."
        : cause == Cause::compute ? "Check that its batches are no larger than the others', and its device "
                                    "for throttling or other tenants."
        : cause == Cause::unknown
            ? "Record more steps, to tell a late start of the profiler from a slow rank. Look at what only "
              "that rank does between steps."
            : "Look for work that only that rank does, such as logging, and for other processes on its CPUs.";
    findings.push_back({.kind = "slow_rank",
                        .title = ranks.size() == 1 ? fmt::format("Rank {} holds up the others", ranks[0])
                                                   : fmt::format("{} ranks hold up the others", ranks.size()),
                        .cost_ns = cost_ns,
                        .evidence = fmt::format(
                            "Rank {} comes last to {} of {}, and its peers wait {} longer than it does. {}",
                            facts.ranks[index].rank, rank.times_last,
                            counted(static_cast<double>(rank.meetings), "collective"),
                            facts.describe(rank.lateness_ns), doing),
                        .advice = std::string(advice),
                        .ranks = ranks});
    for (const Finding& own : facts.ranks[index].findings) {
      if (own.kind == key_of(cause)) findings.back().source = own.source;
    }
  }
}

}  // namespace glassine::profiler::rules
