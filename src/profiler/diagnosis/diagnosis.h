// Why a run is slow, from its ranks' digests.
#pragma once

#include "profiler/diagnosis/cluster.h"

namespace glassine::profiler {

// Takes the ranks in any order, and keeps little of each.
class Diagnosis {
 public:
  struct Memory {
    int32_t rank = 0;
    MemoryCurve curve;
    std::vector<MemoryHolder> holders;
  };

  // Throws for a rank that it has already.
  void add(RankDigest rank);
  // Matches the ranks, and fills in the findings and the notes. No rank may be added after it.
  void finish();

  // Over the ranks that have steps or spans.
  double mean_step_ns() const;
  CauseTimes mean(CauseTimes StepCauses::* times) const;
  double utilisation() const;  // NaN if unknown.

  // Without their tables, which are summed below.
  std::vector<RankDigest> ranks;
  Cluster cluster;
  std::vector<Finding> findings;   // By falling cost.
  std::vector<std::string> notes;  // What the trace cannot tell.

  // By cause, name and operator: the sum of the ranks' means.
  std::map<std::tuple<Cause, std::string, std::string>, PathPart> parts;
  std::map<std::string, double> operators_ns;
  std::map<std::string, KernelRow> kernels;
  std::map<std::array<std::string, 3>, RooflineRow> roofline;
  Flame flame;
  Memory memory;  // Of the rank with the highest peak.

 private:
  void limit_timelines();
  void gather_findings();
  void add_notes();
};

}  // namespace glassine::profiler
