#include "profiler/diagnosis/diagnosis.h"

#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "profiler/diagnosis/rules.h"

namespace glassine::profiler {

void Diagnosis::add(RankDigest rank) {
  const auto place = std::ranges::lower_bound(ranks, rank.rank, {}, &RankDigest::rank);
  if (place != ranks.end() && place->rank == rank.rank)
    fail(ErrorKind::value, fmt::format("rank {} was given twice; pass each rank of one job once", rank.rank));
  for (const PathPart& part : rank.parts) {
    PathPart& sum = parts[{part.cause, part.name, part.op}];
    sum.mean_ns += part.mean_ns;
    sum.steady_ns += part.steady_ns;
  }
  for (const auto& [op, time_ns] : std::exchange(rank.operators_ns, {})) operators_ns[op] += time_ns;
  if (rank.parts.size() > kMainParts) rank.parts.resize(kMainParts);
  rank.parts.shrink_to_fit();
  for (const KernelRow& row : std::exchange(rank.kernels, {}))
    kernels.try_emplace(row.name, KernelRow{row.name, row.kind}).first->second.durations.add(row.durations);
  for (const RooflineRow& row : std::exchange(rank.roofline, {})) {
    const auto [entry, is_new] = roofline.try_emplace({row.op, row.shapes, row.dtype}, row);
    if (is_new) continue;
    entry->second.calls += row.calls;
    for (const auto figure :
         {&RooflineRow::time_ns, &RooflineRow::flops, &RooflineRow::bytes, &RooflineRow::limit_ns})
      entry->second.*figure += row.*figure;
  }
  for (const auto& [path, time_ns] : std::exchange(rank.flame, {})) flame[path] += time_ns;
  Memory own{rank.rank, std::exchange(rank.memory, {}), std::exchange(rank.holders, {})};
  if (std::pair(own.curve.peak().allocated, -own.rank) >
      std::pair(memory.curve.peak().allocated, -memory.rank))
    memory = std::move(own);
  ranks.insert(place, std::move(rank));
  limit_timelines();
}

// The first ranks keep theirs, and those that communicate least, since a slow rank waits least.
void Diagnosis::limit_timelines() {
  constexpr size_t kFirst = 4, kMost = 8;
  std::vector<RankDigest*> holders;
  for (RankDigest& rank : ranks) {
    if (!rank.timelines.empty()) holders.push_back(&rank);
  }
  if (holders.size() <= kMost) return;
  const auto waits_most =
      std::max_element(holders.begin() + kFirst, holders.end(), [](const RankDigest* a, const RankDigest* b) {
        const auto spent_ns = [](const RankDigest* rank) {
          double sum_ns = 0;
          for (const Arrival& arrival : rank->arrivals) sum_ns += static_cast<double>(arrival.duration_ns);
          return std::pair(sum_ns, rank->rank);
        };
        return spent_ns(a) < spent_ns(b);
      });
  (*waits_most)->timelines = std::vector<Timeline>();
}

CauseTimes Diagnosis::mean(CauseTimes StepCauses::* times) const {
  const auto count = static_cast<double>(
      std::ranges::count_if(ranks, [](const RankDigest& rank) { return !rank.steps.empty(); }));
  CauseTimes sum;
  for (const RankDigest& rank : ranks) sum.add(rank.mean(times), 1 / std::max(count, 1.0));
  return sum;
}

double Diagnosis::mean_step_ns() const { return mean(&StepCauses::path).total(); }

double Diagnosis::utilisation() const {
  double sum = 0, count = 0;
  for (const RankDigest& rank : ranks) {
    if (rank.utilisation < 0) continue;
    sum += rank.utilisation;
    ++count;
  }
  return count > 0 ? sum / count : NAN;
}

// An entry has the words of its worst rank. The job gains no more than the rank that gains least,
// with the time for which that one waits for others now.
void Diagnosis::gather_findings() {
  struct Entry {
    const Finding* worst = nullptr;
    int32_t worst_rank = 0;
    std::map<int32_t, double> costs_ns;
  };
  std::map<std::string_view, Entry> entries;
  for (const RankDigest& rank : ranks) {
    for (const Finding& finding : rank.findings) {
      Entry& entry = entries[finding.kind];
      entry.costs_ns[rank.rank] = finding.cost_ns;
      if (entry.worst != nullptr && entry.worst->cost_ns >= finding.cost_ns) continue;
      entry.worst = &finding;
      entry.worst_rank = rank.rank;
    }
  }
  for (auto& [kind, entry] : entries) {
    Finding& finding = findings.emplace_back(*entry.worst);
    for (const auto& [rank, cost_ns] : entry.costs_ns) finding.ranks.push_back(rank);
    if (finding.ranks.size() > 1)
      finding.evidence.insert(0, fmt::format("On rank {}, where it costs most: ", entry.worst_rank));
    double gain_ns = finding.cost_ns;
    for (size_t index = 0; index < ranks.size(); ++index) {
      // A rank of tables alone may have the same fault.
      if (cluster.ranks[index].meetings > 0 && (ranks[index].has_host || ranks[index].has_kernels))
        gain_ns = std::min(gain_ns, entry.costs_ns[ranks[index].rank] + cluster.ranks[index].wait_ns);
    }
    finding.cost_ns = gain_ns;
  }
}

void Diagnosis::finish() {
  if (ranks.empty()) return;
  cluster = match_collectives(ranks);
  const double step_ns = mean_step_ns();
  gather_findings();
  // What only delays a rank that would wait for others anyway costs the job nothing.
  constexpr double kLeastShare = 0.02;
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.has_prediction && finding.cost_ns < kLeastShare * step_ns;
  });
  for (Finding& finding : cluster_findings({ranks, cluster, step_ns})) findings.push_back(std::move(finding));
  int64_t steps = 0;
  for (const RankDigest& rank : ranks) steps = std::max(steps, rank.has_steps ? rank.steady_steps() : 0);
  for (Finding& finding : findings) {
    std::ranges::sort(finding.ranks);
    finding.steps = steps;
    finding.step_ns = step_ns;
    finding.predicted_step_ns = std::max(step_ns - finding.cost_ns, 0.0);
  }
  std::ranges::sort(findings, {}, [](const Finding& finding) {
    return std::pair(-finding.cost_ns, std::string_view(finding.kind));
  });
  add_notes();
}

void Diagnosis::add_notes() {
  const auto note_where = [&](auto holds, std::string_view text) {
    std::vector<int32_t> some;
    for (const RankDigest& rank : ranks) {
      if (holds(rank)) some.push_back(rank.rank);
    }
    if (!some.empty())
      notes.push_back(some.size() == ranks.size()
                          ? std::string(text)
                          : fmt::format("Rank {}: {}", shorten(ranks_text(some), 40), text));
  };
  using Rank = const RankDigest&;
  note_where([](Rank rank) { return rank.steps.empty(); },
             "Nothing has a place in time, so there is no critical path and no finding.");
  note_where([](Rank rank) { return !rank.steps.empty() && !rank.has_steps; },
             "No steps are marked, so figures are for the whole recording, with any set-up in it.");
  note_where([](Rank rank) { return rank.has_steps && rank.steady_steps() == 1; },
             "One step cannot tell what recurs from what happens once; record three or more.");
  note_where([](Rank rank) { return rank.warm_up > 0; },
             "Step 0 is warm-up, and is left out of the findings.");
  note_where([](Rank rank) { return !rank.steps.empty() && !rank.has_host; },
             "The host was not traced, so the device's idle time has no cause.");
  note_where(
      [](Rank rank) {
        return rank.has_host && rank.mean(&StepCauses::path)[Cause::unknown] > rank.step_ns() / 5;
      },
      "The trace does not explain long gaps before kernels. The device may have run work that it lacks, such "
      "as graphs or earlier launches.");
  note_where([](Rank rank) { return rank.has_host && !rank.has_device && rank.origin.producer != kGlassine; },
             "No device was traced, so operators count as computing on the CPU.");
  note_where(
      [](Rank rank) { return rank.steps_with_arrivals < rank.steady_steps() && !rank.arrivals.empty(); },
      "Collectives are matched in the first steps only, up to 4,096 of them.");

  if (cluster.world_size > std::ssize(ranks) && !cluster.collectives.empty()) {
    notes.push_back(fmt::format(
        "Only {} of at least {} ranks {} here, so a slow one among the others looks like slow communication.",
        ranks.size(), cluster.world_size, ranks.size() == 1 ? "is" : "are"));
  }
  if (ranks.size() > 1 && cluster.matched == 0) {
    notes.emplace_back("No collective was matched across ranks, so no slow rank can be named.");
  } else if (cluster.mismatched > 0) {
    notes.push_back(fmt::format(
        "{} of {} collectives do not overlap on their ranks, and are left out of the comparison of ranks.",
        format_count(cluster.mismatched), format_count(cluster.mismatched + cluster.matched)));
  }
}

}  // namespace glassine::profiler
