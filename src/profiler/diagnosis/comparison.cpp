#include "profiler/diagnosis/comparison.h"

#include <fmt/core.h>

#include <numeric>
#include <span>

#include "base/text.h"
#include "profiler/analysis/kernel_names.h"
#include "profiler/diagnosis/operator_kinds.h"

namespace glassine::profiler {
namespace {

using Run = Comparison::Run;

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// Neighbouring steps share a machine's slow spells, so a long run counts as a few long samples.
std::vector<double> stretch_means(std::span<const double> steps) {
  constexpr size_t kMostStretches = 10;
  std::vector<double> means(std::min(steps.size(), kMostStretches));
  for (size_t index = 0; index < means.size(); ++index) {
    const size_t first = index * steps.size() / means.size();
    means[index] = mean_of(steps.subspan(first, (index + 1) * steps.size() / means.size() - first));
  }
  return means;
}

// Either sign alone has an innocent cause: some steps run more kernels, or a kernel's calls differ in size.
double disturbance_ns(const RankDigest& rank) {
  if (rank.kernel_delay_ns <= 0) return 0;
  std::vector<double> computing;
  for (const StepCauses& step : std::span(rank.steps).subspan(rank.warm_up))
    computing.push_back(step.path[Cause::compute]);
  return std::min(rank.kernel_delay_ns, mean_of(computing) - std::ranges::min(stretch_means(computing)));
}

Run describe(const Diagnosis& diagnosis, std::string path) {
  const RankDigest& first = diagnosis.ranks.front();
  Run run{std::move(path), first.origin.producer, first.has_device ? first.device_name : "CPU"};
  std::vector<double> counts;
  for (const RankDigest& rank : diagnosis.ranks) {
    if (rank.steps.empty()) continue;
    ++run.ranks;
    run.disturbance_ns += disturbance_ns(rank);
    run.warm_up = std::max<size_t>(run.warm_up, rank.warm_up);
    run.steps_ns.resize(std::max(run.steps_ns.size(), rank.steps.size()));
    counts.resize(run.steps_ns.size());
    for (size_t index = 0; index < rank.steps.size(); ++index) {
      run.steps_ns[index] += static_cast<double>(rank.steps[index].duration_ns);
      run.mean_ns +=
          static_cast<double>(rank.steps[index].duration_ns) / static_cast<double>(rank.steps.size());
      ++counts[index];
    }
  }
  for (size_t index = 0; index < counts.size(); ++index) run.steps_ns[index] /= counts[index];
  run.mean_ns /= static_cast<double>(std::max<int64_t>(run.ranks, 1));
  run.disturbance_ns /= static_cast<double>(std::max<int64_t>(run.ranks, 1));
  if (!diagnosis.memory.curve.points.empty()) run.peak_bytes = diagnosis.memory.curve.peak().allocated;
  return run;
}

// The kernels' time by kind of operator, as shares.
std::map<std::string_view, double> family_shares(const Diagnosis& run) {
  double total_ns = 0;
  for (const auto& [op, time_ns] : run.operators_ns) total_ns += time_ns;
  std::map<std::string_view, double> shares;
  for (const auto& [op, time_ns] : run.operators_ns)
    shares[family_of(op).empty() ? std::string_view(op) : family_of(op)] += time_ns / std::max(total_ns, 1.0);
  return shares;
}

// Empty if the runs seem to do the same work. A compiler renames what it fuses, and a regression can add a
// costly operator, so the tests are loose.
std::string why_unlike(const Diagnosis& base, const Diagnosis& next) {
  constexpr double kLeastCommonTime = 0.3, kLeastCommonNames = 0.6, kTypicalShare = 0.25;
  if (base.operators_ns.empty() || next.operators_ns.empty()) return "";
  const std::array shares{family_shares(base), family_shares(next)};
  double most_common = 0;
  for (size_t side = 0; side < 2; ++side) {
    double common = 0;
    for (const auto& [family, share] : shares[side]) {
      if (shares[1 - side].contains(family)) {
        common += share;
      } else if (family == "convolution" && share >= kTypicalShare) {
        return fmt::format("{} spends {:.0f}% of its computing on convolutions, and {} has none.",
                           side == 0 ? "BASE" : "NEW", 100 * share, side == 0 ? "NEW" : "BASE");
      }
    }
    most_common = std::max(most_common, common);
  }
  if (most_common < kLeastCommonTime)
    return fmt::format("At most {:.0f}% of either run's computing is of a kind that the other has too.",
                       100 * most_common);
  if (base.ranks.front().origin.producer != next.ranks.front().origin.producer) return "";
  const auto is_written = [](const auto& entry) { return !contains_any(entry.first, {"fus", "triton"}); };
  const auto common = std::ranges::count_if(base.operators_ns, [&](const auto& entry) {
    return is_written(entry) && next.operators_ns.contains(entry.first);
  });
  const auto fewer = std::min(std::ranges::count_if(base.operators_ns, is_written),
                              std::ranges::count_if(next.operators_ns, is_written));
  return static_cast<double>(common) < kLeastCommonNames * static_cast<double>(fewer)
             ? fmt::format("The runs have only {} of {} operators in common.", common, fewer)
             : "";
}

std::string why_incomparable(const Diagnosis& base, const Diagnosis& next, const Comparison& result) {
  for (const auto& [label, run] : {std::pair("BASE", &result.base), std::pair("NEW", &result.next)}) {
    if (run->mean_ns <= 0) return fmt::format("Nothing in {} has a place in time.", label);
  }
  const auto has_steps = [](const Diagnosis& run) {
    return std::ranges::any_of(run.ranks, &RankDigest::has_steps);
  };
  if (has_steps(base) != has_steps(next))
    return fmt::format("Only {} marks steps; record both runs in the same way.",
                       has_steps(base) ? "BASE" : "NEW");
  return why_unlike(base, next);
}

struct Estimate {
  double mean_ns = 0, variance = NAN, freedom = 0;  // The variance is the mean's.
};

Estimate estimate(const Run& run) {
  const auto steps = std::span(run.steps_ns).subspan(run.warm_up);
  const std::vector<double> stretches = stretch_means(steps);
  Estimate result{mean_of(steps)};
  if (stretches.size() < 2) return result;
  double squares = 0;
  for (const double stretch_ns : stretches) squares += std::pow(stretch_ns - result.mean_ns, 2);
  result.freedom = static_cast<double>(stretches.size() - 1);
  result.variance = squares / result.freedom / static_cast<double>(stretches.size());
  return result;
}

// Welch's interval, with Student's quantiles for 97.5%.
void weigh_noise(Comparison& result) {
  constexpr std::array kQuantiles{12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26,
                                  2.23,  2.20, 2.18, 2.16, 2.14, 2.13, 2.12, 2.11, 2.10};
  const Estimate base = estimate(result.base), next = estimate(result.next);
  result.steady_ratio = next.mean_ns / base.mean_ns;
  result.calm_ratio =
      (next.mean_ns - result.next.disturbance_ns) / (base.mean_ns - result.base.disturbance_ns);
  const double variance = base.variance + next.variance;
  if (std::isnan(variance)) return;
  const double freedom =
      variance == 0
          ? 1
          : variance * variance /
                (base.variance * base.variance / base.freedom + next.variance * next.variance / next.freedom);
  const double margin =
      kQuantiles[std::clamp<size_t>(static_cast<size_t>(freedom), 1, kQuantiles.size()) - 1] *
      std::sqrt(variance) / base.mean_ns;
  result.lowest_ratio = std::max(result.steady_ratio - margin, 0.0);
  result.highest_ratio = result.steady_ratio + margin;
}

void judge(Comparison& result, double tolerance) {
  const double change = result.steady_ratio - 1;
  result.verdict = result.is_slower_by(tolerance)   ? "slower"
                   : result.is_faster_by(tolerance) ? "faster"
                                                    : "same";
  result.reason =
      fmt::format("NEW's step takes {:.1f}% {}", 100 * std::abs(change), change < 0 ? "less" : "longer");
  if (result.base.warm_up + result.next.warm_up > 0) result.reason += " after the warm-up";
  if (!std::isnan(result.lowest_ratio))
    result.reason += fmt::format(" (95% interval: {:+.1f}% to {:+.1f}%)", 100 * (result.lowest_ratio - 1),
                                 100 * (result.highest_ratio - 1));
  if (result.verdict != "same") {
    result.reason += ".";
  } else if (std::abs(change) <= tolerance) {
    result.reason += fmt::format(", which is within {:g}%.", 100 * tolerance);
  } else if (result.lowest_ratio <= 1 && result.highest_ratio >= 1) {
    result.reason += ", which the noise of the steps can explain; record more of them.";
  } else {
    result.reason += fmt::format(
        ", but {:+.1f}% without the spells in which the same kernels ran slower; record on a machine at "
        "rest.",
        100 * (result.calm_ratio - 1));
  }
}

std::string name_of_part(Cause cause, std::string_view name, std::string_view op, std::string_view level) {
  const bool is_same_framework = level != "kind of operator";
  std::string words(words_of(cause));
  if (name.empty()) return cause == Cause::compute ? "other kernels" : words;
  switch (cause) {
    case Cause::compute:
      if (level == "kernel") return std::string(name);
      return std::string(is_same_framework ? op : family_of(op).empty() ? "other operators" : family_of(op));
    case Cause::communication:
      // HCCL numbers each call.
      return level == "kernel" ? fmt::format("communication: {}", base_name(name.substr(0, name.find("__"))))
                               : words;
    case Cause::copy:
      return level == "kernel" ? fmt::format("copies: {}", name) : words;
    case Cause::dispatch:
    case Cause::host_code:
      return is_same_framework ? fmt::format("{} in {}", words, name) : words;
    default:
      return words;
  }
}

using Sums = std::map<std::pair<std::string, Cause>, std::array<double, 2>>;

// Rounds so that each side still adds up to its rounded total.
std::vector<Comparison::Change> changes_of(const Sums& sums) {
  std::vector<Comparison::Change> changes;
  std::array<double, 2> totals{};
  for (const auto& [key, amounts] : sums) {
    const auto take = [&](size_t side) {
      const int64_t before = std::llround(totals[side]);
      totals[side] += amounts[side];
      return std::llround(totals[side]) - before;
    };
    changes.push_back({key.first, key.second, take(0), take(1)});
  }
  std::erase_if(changes, [](const Comparison::Change& change) { return change.delta() == 0; });
  std::ranges::sort(changes, {}, [](const Comparison::Change& change) {
    return std::pair(-std::abs(change.delta()), std::string_view(change.name));
  });
  return changes;
}

void find_causes(const std::array<const Diagnosis*, 2>& runs, Comparison& result) {
  result.level = result.base.producer != result.next.producer ? "kind of operator"
                 : result.base.device != result.next.device   ? "operator"
                                                              : "kernel";
  Sums causes, categories, memory;
  for (size_t side = 0; side < 2; ++side) {
    const auto ranks = static_cast<double>((side == 0 ? result.base : result.next).ranks);
    for (const auto& [key, sum] : runs[side]->parts) {
      const auto& [cause, name, op] = key;
      // A device's kernel that no operator launched stands for itself, and its name differs between devices.
      const bool is_bare = cause == Cause::compute && result.level == "operator" && op == base_name(name) &&
                           runs[side]->ranks.front().has_device;
      causes[{name_of_part(cause, name, op, is_bare ? "kind of operator" : result.level), cause}][side] +=
          sum.mean_ns / ranks;
      categories[{std::string(words_of(cause)), cause}][side] += sum.mean_ns / ranks;
    }
    for (const MemoryHolder& holder : runs[side]->memory.holders)
      memory[{holder.op.empty() ? "allocated before the recording, or by no operator" : holder.op,
              Cause::allocation}][side] += static_cast<double>(holder.bytes);
  }
  result.causes = changes_of(causes);
  result.categories = changes_of(categories);
  if (result.base.peak_bytes != kUnknown && result.next.peak_bytes != kUnknown)
    result.memory = changes_of(memory);
}

void add_notes(const Diagnosis& base, Comparison& result) {
  std::vector<std::string>& notes = result.notes;
  if (!base.ranks.front().has_steps)
    notes.emplace_back("No steps are marked, so the whole recordings are compared.");
  if (std::isnan(result.lowest_ratio))
    notes.emplace_back("One step does not show the noise, so the verdict rests on the tolerance alone.");
  if (result.base.warm_up + result.next.warm_up > 0)
    notes.emplace_back(
        "Step 0 is warm-up. The verdict leaves it out; the means and the causes do so with --steps 1-.");
  if (result.base.ranks != result.next.ranks)
    notes.push_back(fmt::format("BASE has {} ranks and NEW {}, so a step may not be the same amount of work.",
                                result.base.ranks, result.next.ranks));
  if (result.level != "kernel")
    notes.push_back(fmt::format("The {} differ, so computing is compared by {}.",
                                result.level == "operator" ? "devices" : "frameworks", result.level));
}

}  // namespace

Comparison compare(const Diagnosis& base, std::string base_path, const Diagnosis& next, std::string next_path,
                   double tolerance) {
  Comparison result{describe(base, std::move(base_path)), describe(next, std::move(next_path)),
                    "incomparable"};
  result.reason = why_incomparable(base, next, result);
  if (!result.reason.empty()) return result;
  result.step_ratio = result.next.mean_ns / result.base.mean_ns;
  weigh_noise(result);
  judge(result, tolerance);
  find_causes({&base, &next}, result);
  add_notes(base, result);
  return result;
}

}  // namespace glassine::profiler
