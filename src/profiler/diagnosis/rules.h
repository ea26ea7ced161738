// What the rules in rules/ are given. To add one, write its file there and list it in rules.cpp.
#pragma once

#include <optional>

#include "profiler/analysis/communication.h"
#include "profiler/diagnosis/cluster.h"

namespace glassine::profiler {

using LongestPieces = std::array<Piece, kCauseCount>;

// In each framework's terms. `other` also serves for those that are left empty.
struct Advice {
  std::string_view other, pytorch, glassine, jax, mindspore;

  std::string for_producer(std::string_view producer) const;
};

// Times are per step, without the warm-up.
struct RankFacts {
  RankFacts(const Trace& source, const WorkGraph& work_graph, const RankDigest& rank,
            const OperatorWork& operators, const Communication& collectives,
            const LongestPieces& longest_pieces, Extent steady_steps);

  // What replays gain.
  double gain(const Change& change) const;
  double gain_without(Cause cause) const;
  // With a share of each of these kernels removed. It is 0, and spares the replay, if that could not reach
  // `least_share` of the step.
  double gain_from(const std::vector<std::pair<Row, double>>& shares, double least_share) const;
  double gain_without_waits() const;

  bool reaches(double time_ns, double share) const { return time_ns > 0 && time_ns >= share * step_ns; }
  // "69.3 ms (40% of a step)".
  std::string describe(double time_ns) const;
  // In how many steps the cause is on the critical path.
  int64_t steps_with(Cause cause) const;
  // The name that has most of the cause's time.
  std::string main_name(Cause cause) const;
  Row longest_span(Cause cause) const { return longest[static_cast<size_t>(cause)].span; }
  // The span's name and those of the operators around it: "cudaStreamSynchronize in aten::item".
  std::string place_of(Row span) const;
  std::string source(Row span) const;
  std::string advise(const Advice& advice) const { return advice.for_producer(trace.origin.producer); }

  const Trace& trace;
  const WorkGraph& graph;
  const RankDigest& digest;
  const OperatorWork& work;
  const Communication& traffic;
  const LongestPieces& longest;
  Extent steady;
  std::vector<Row> kernels;  // Those that start in `steady`.
  double steps, step_ns;
  CauseTimes path, idle;

 private:
  mutable std::optional<double> gain_without_waits_;
};

struct ClusterFacts {
  const std::vector<RankDigest>& ranks;
  const Cluster& cluster;
  double step_ns;

  bool reaches(double time_ns, double share) const { return time_ns > 0 && time_ns >= share * step_ns; }
  std::string describe(double time_ns) const;
  std::string advise(const Advice& advice) const {
    return advice.for_producer(ranks.front().origin.producer);
  }
};

std::vector<Finding> rank_findings(const RankFacts& facts);
std::vector<Finding> cluster_findings(const ClusterFacts& facts);

std::string duration_text(double ns);
// Such as "0-3,7".
std::string ranks_text(const std::vector<int32_t>& ranks);

}  // namespace glassine::profiler
