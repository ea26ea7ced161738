// Collectives as meetings of ranks: who came last, who waited, and how fast the data then moved.
#pragma once

#include "profiler/diagnosis/digest.h"

namespace glassine::profiler {

// Times are per step. A rank's peers are the others of its pipeline stage.
struct RankInCluster {
  int64_t clock_offset_ns = kUnknown;  // How far its clock is ahead of the first rank's.
  double wait_ns = 0, transfer_ns = 0;
  double lateness_ns = 0;  // How much later than the median of its peers it came, summed over collectives.
  double holding_ns = 0;   // The same, over those to which it came last.
  int64_t meetings = 0, times_last = 0;
  std::vector<double> step_wait_ns, step_lateness_ns;  // By the rank's steps.
};

// The collectives of one type and size in one group. Times are means.
struct CollectiveRow {
  Message message;
  std::vector<int32_t> ranks;
  int64_t calls = 0;
  double calls_per_step = 0, transfer_ns = 0, wait_ns = 0;
  int32_t often_last = 0;

  // As nccl-tests defines it; NaN without a size.
  double bus_gigabytes_per_s() const;
};

struct LinkRow {
  std::string group, transport;
  int64_t source = 0, target = 0;
  bool has_ranks = false;  // Otherwise the ends are places in a group of which ranks are missing.
  Traffic traffic;
  int64_t steps = 1;
};

struct Cluster {
  std::vector<RankInCluster> ranks;  // In the order of the digests.
  std::vector<CollectiveRow> collectives;
  std::vector<LinkRow> links;
  int64_t matched = 0, mismatched = 0;
  int64_t world_size = 0;  // At least.
};

Cluster match_collectives(const std::vector<RankDigest>& ranks);

}  // namespace glassine::profiler
