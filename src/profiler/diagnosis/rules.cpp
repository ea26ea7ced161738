// The rules are headers, and compile here together: apart, each would take as long as all of them.
#include "profiler/diagnosis/rules.h"

#include <cmath>

#include "profiler/diagnosis/rules/ai_cpu.h"
#include "profiler/diagnosis/rules/allocator_churn.h"
#include "profiler/diagnosis/rules/block_dim.h"
#include "profiler/diagnosis/rules/copies.h"
#include "profiler/diagnosis/rules/data_loading.h"
#include "profiler/diagnosis/rules/exposed_communication.h"
#include "profiler/diagnosis/rules/fusible_sequence.h"
#include "profiler/diagnosis/rules/garbage_collection.h"
#include "profiler/diagnosis/rules/host_bound.h"
#include "profiler/diagnosis/rules/low_roofline.h"
#include "profiler/diagnosis/rules/memory_growth.h"
#include "profiler/diagnosis/rules/outlier_step.h"
#include "profiler/diagnosis/rules/oversubscription.h"
#include "profiler/diagnosis/rules/precision.h"
#include "profiler/diagnosis/rules/recompilation.h"
#include "profiler/diagnosis/rules/slow_link.h"
#include "profiler/diagnosis/rules/slow_rank.h"
#include "profiler/diagnosis/rules/small_messages.h"
#include "profiler/diagnosis/rules/stage_imbalance.h"
#include "profiler/diagnosis/rules/synchronisation.h"
#include "profiler/trace/number_set.h"

namespace glassine::profiler {
namespace {

constexpr std::array kRankRules{rules::data_loading,       rules::host_bound,      rules::synchronisation,
                                rules::small_messages,     rules::copies,          rules::recompilation,
                                rules::garbage_collection, rules::allocator_churn, rules::memory_growth,
                                rules::fusible_sequence,   rules::low_roofline,    rules::precision,
                                rules::outlier_step,       rules::ai_cpu,          rules::block_dim};
constexpr std::array kClusterRules{rules::slow_rank, rules::stage_imbalance, rules::slow_link,
                                   rules::exposed_communication, rules::oversubscription};

std::string describe_share(double time_ns, double step_ns, bool has_steps) {
  return fmt::format("{} ({:.0f}% of {})", duration_text(time_ns), 100 * time_ns / std::max(step_ns, 1.0),
                     has_steps ? "a step" : "the recording");
}

}  // namespace

std::string duration_text(double ns) { return format_duration(std::llround(std::clamp(ns, -1e18, 1e18))); }

std::string ranks_text(const std::vector<int32_t>& ranks) {
  NumberSet numbers;
  for (const int32_t rank : ranks) numbers.add(rank, rank);
  return numbers.text();
}

std::string Advice::for_producer(std::string_view producer) const {
  const std::string_view own = producer == kPyTorch || producer == kAscend ? pytorch
                               : producer == kGlassine                     ? glassine
                               : producer == kXla                          ? jax
                               : producer == kMindSpore                    ? mindspore
                                                                           : other;
  return std::string(own.empty() ? other : own);
}

RankFacts::RankFacts(const Trace& source, const WorkGraph& work_graph, const RankDigest& rank,
                     const OperatorWork& operators, const Communication& collectives,
                     const LongestPieces& longest_pieces, Extent steady_steps)
    : trace(source),
      graph(work_graph),
      digest(rank),
      work(operators),
      traffic(collectives),
      longest(longest_pieces),
      steady(steady_steps),
      steps(static_cast<double>(rank.steady_steps())),
      step_ns(rank.step_ns()),
      path(rank.mean(&StepCauses::path)),
      idle(rank.mean(&StepCauses::idle)) {
  const Spans& spans = trace.spans;
  for (Row span = 0; span < spans.size() && spans.start_ns[span] < steady.end_ns; ++span) {
    if (spans.is_kernel(span) && spans.start_ns[span] >= steady.start_ns) kernels.push_back(span);
  }
}

double RankFacts::gain(const Change& change) const {
  return std::min(graph.gain_ns(change, steady.start_ns) / steps, step_ns);
}

double RankFacts::gain_without(Cause cause) const {
  return path[cause] > 0 ? gain({[cause](const Piece& piece) { return piece.cause == cause ? 1.0 : 0.0; }})
                         : 0;
}

double RankFacts::gain_from(const std::vector<std::pair<Row, double>>& shares, double least_share) const {
  double most_ns = 0;
  for (const auto& [span, share] : shares)
    most_ns += share * static_cast<double>(trace.spans.duration_ns[span]);
  if (!reaches(most_ns / steps, least_share)) return 0;
  // A byte for each span, rounded so that the errors cancel.
  constexpr double kLevels = 250;
  std::vector<uint8_t> levels(trace.spans.size());
  for (const auto& [span, share] : shares)
    levels[span] = static_cast<uint8_t>(std::lround(std::clamp(share, 0.0, 1.0) * kLevels));
  return gain({[&](const Piece& piece) { return piece.span == kNoRow ? 0 : levels[piece.span] / kLevels; }});
}

double RankFacts::gain_without_waits() const {
  if (!gain_without_waits_) gain_without_waits_ = digest.has_device ? gain({.without_waits = true}) : 0;
  return *gain_without_waits_;
}

std::string RankFacts::describe(double time_ns) const {
  return describe_share(time_ns, step_ns, digest.has_steps);
}

std::string ClusterFacts::describe(double time_ns) const {
  return describe_share(time_ns, step_ns, ranks.front().has_steps);
}

int64_t RankFacts::steps_with(Cause cause) const {
  return std::count_if(digest.steps.begin() + digest.warm_up, digest.steps.end(),
                       [cause](const StepCauses& step) { return step.path[cause] > 0; });
}

std::string RankFacts::main_name(Cause cause) const {
  const auto main = std::ranges::max_element(digest.parts, {}, [cause](const PathPart& part) {
    return part.cause == cause && !part.name.empty() ? part.steady_ns : -1;
  });
  return main != digest.parts.end() && main->cause == cause ? rules::brief(main->name) : "";
}

std::string RankFacts::place_of(Row span) const {
  const Spans& spans = trace.spans;
  Row op = spans.op[span];
  while (op != kNoRow && spans.op[op] != kNoRow && trace.name_of(spans.op[op]).starts_with("aten::"))
    op = spans.op[op];
  const std::string name = rules::brief(trace.name_of(span));
  return op == kNoRow || spans.name[op] == spans.name[span] ? name
                                                            : name + " in " + rules::brief(trace.name_of(op));
}

std::string RankFacts::source(Row span) const { return printable(source_of(trace, span)); }

std::vector<Finding> rank_findings(const RankFacts& facts) {
  std::vector<Finding> findings;
  for (const auto rule : kRankRules) {
    if (std::optional<Finding> finding = rule(facts)) findings.push_back(std::move(*finding));
  }
  return findings;
}

std::vector<Finding> cluster_findings(const ClusterFacts& facts) {
  std::vector<Finding> findings;
  for (const auto rule : kClusterRules) rule(facts, findings);
  return findings;
}

}  // namespace glassine::profiler
