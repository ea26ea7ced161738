// Data moves slower over one link, or within one group, than over its like.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

struct Route {
  std::string name;
  double gigabytes_per_s, time_ns;  // The time is per step.
  std::vector<int32_t> ranks;
};

inline void slow_link(const ClusterFacts& facts, std::vector<Finding>& findings) {
  constexpr double kSlowShare = 0.6, kLeastShare = 0.01;
  constexpr int64_t kSmallestBytes = 1'000'000;
  // Links of one transport are alike, and so are groups of one size that send the same message.
  std::map<std::string, std::vector<Route>> kinds;
  for (const LinkRow& link : facts.cluster.links) {
    const std::string ends = fmt::format(
        fmt::runtime(link.has_ranks ? "from rank {} to rank {}" : "from place {} to place {} of group {}"),
        link.source, link.target, printable(link.group));
    kinds[link.transport].push_back(
        {fmt::format("The {} link {}", printable(link.transport), ends), link.traffic.gigabytes_per_second(),
         link.traffic.time_ns / static_cast<double>(std::max<int64_t>(link.steps, 1)),
         link.has_ranks ? std::vector{static_cast<int32_t>(link.source), static_cast<int32_t>(link.target)}
                        : std::vector<int32_t>()});
  }
  for (const CollectiveRow& row : facts.cluster.collectives) {
    if (!facts.cluster.links.empty() || row.message.bytes < kSmallestBytes || row.ranks.size() < 2 ||
        std::isnan(row.bus_gigabytes_per_s()) || row.message.group_size > std::ssize(row.ranks))
      continue;
    kinds[fmt::format("{} {} {}", row.message.type, row.message.bytes, row.ranks.size())].push_back(
        {fmt::format("The {} of {} among ranks {}", row.message.type, format_bytes(row.message.bytes),
                     shorten(ranks_text(row.ranks), 40)),
         row.bus_gigabytes_per_s(), row.transfer_ns * row.calls_per_step, row.ranks});
  }
  std::optional<Finding> worst;
  int slow = 0;
  for (auto& [kind, routes] : kinds) {
    std::ranges::sort(routes, {}, &Route::gigabytes_per_s);
    std::vector<double> rates;
    for (const Route& route : routes) rates.push_back(route.gigabytes_per_s);
    for (size_t index = 0; index < routes.size() && routes.size() > 1; ++index) {
      const double usual = median_of_others(rates, index),
                   cost_ns = routes[index].time_ns * (1 - rates[index] / usual);
      if (rates[index] > kSlowShare * usual || !facts.reaches(cost_ns, kLeastShare)) continue;
      ++slow;
      if (worst && worst->cost_ns >= cost_ns) continue;
      worst =
          Finding{.kind = "slow_link",
                  .title = "A link is slower than its like",
                  .cost_ns = cost_ns,
                  .evidence = fmt::format("{} moves {:.3g} GB/s, where the others' median is {:.3g} GB/s.",
                                          routes[index].name, rates[index], usual),
                  .advice =
                      "Check that route's cables, ports and error counters, and whether it crosses a switch "
                      "or a socket that the others do not. Test it alone with nccl-tests or hccl_test.",
                  .is_estimate = true,
                  .ranks = routes[index].ranks};
    }
  }
  if (slow > 1) worst->evidence += fmt::format(" {} more are slow too.", slow - 1);
  if (worst) findings.push_back(*worst);
}

}  // namespace glassine::profiler::rules
