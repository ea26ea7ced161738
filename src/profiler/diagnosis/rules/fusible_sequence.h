// Elementwise kernels follow each other, and each reads and writes whole tensors.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

inline std::optional<Finding> fusible_sequence(const RankFacts& facts) {
  constexpr size_t kShortestRun = 3;
  constexpr double kLeastShare = 0.1;
  const Trace& trace = facts.trace;
  const Spans& spans = trace.spans;
  Memo<bool> by_name;
  const auto is_elementwise = [&](Row span) {
    const auto judge = [&](Row named) {
      return by_name.get(spans.name[named],
                         [&] { return family_of(operator_of(trace, named)) == "elementwise"; });
    };
    if (spans.kind[span] != SpanKind::compute) return false;
    // What a compiler left apart could not be fused.
    if (trace.origin.producer == kGlassine)
      return trace.field(span, Field::state) == "dynamic" &&
             judge(spans.op[span] == kNoRow ? span : spans.op[span]);
    return judge(spans.role[span] == Role::device && spans.op[span] != kNoRow ? spans.op[span] : span);
  };
  if (trace.origin.producer == kXla) return {};

  // A fused run is taken to last as long as its two longest kernels.
  std::vector<std::pair<Row, double>> shares;
  std::vector<std::vector<Row>> runs(trace.tracks.size());
  std::vector<Row> best;
  double best_ns = 0, count = 0;
  const auto end_run = [&](std::vector<Row>& run) {
    double total_ns = 0, first_ns = 0, second_ns = 0;
    for (const Row span : run) {
      const auto duration_ns = static_cast<double>(spans.duration_ns[span]);
      total_ns += duration_ns;
      second_ns = std::max(second_ns, std::min(first_ns, duration_ns));
      first_ns = std::max(first_ns, duration_ns);
    }
    if (const double saved_ns = total_ns - first_ns - second_ns; run.size() >= kShortestRun && saved_ns > 0) {
      for (const Row span : run) shares.emplace_back(span, saved_ns / total_ns);
      ++count;
      if (saved_ns > best_ns) best = run;
      best_ns = std::max(best_ns, saved_ns);
    }
    run.clear();
  };
  auto step = facts.graph.windows().begin();
  for (const Row span : facts.kernels) {
    for (; step != facts.graph.windows().end() && step->end_ns <= spans.start_ns[span]; ++step) {
      for (std::vector<Row>& run : runs) end_run(run);
    }
    std::vector<Row>& run = runs[spans.track[span]];
    if (is_elementwise(span)) {
      run.push_back(span);
    } else if (!run.empty()) {
      end_run(run);
    }
  }
  for (std::vector<Row>& run : runs) end_run(run);
  const double gain_ns = facts.gain_from(shares, kLeastShare);
  if (!facts.reaches(gain_ns, kLeastShare)) return {};

  constexpr size_t kMostNamed = 6;
  std::string names;
  for (size_t index = 0; index < std::min(best.size(), kMostNamed); ++index)
    names += (index == 0 ? "" : ", ") + brief(operator_of(trace, best[index]));
  return Finding{
      "fusible_sequence",
      "Elementwise kernels could be fused",
      gain_ns,
      fmt::format("{} run in {} of three or more. The costliest is {}{}.",
                  counted(static_cast<double>(shares.size()) / facts.steps, "elementwise kernel"),
                  counted(count / facts.steps, "chain"), names,
                  best.size() > kMostNamed ? fmt::format(" and {} more", best.size() - kMostNamed) : ""),
      facts.advise({.other = "Fuse each chain into one kernel, so that its tensors pass through memory once.",
                    .pytorch = "Put the code under torch.compile, or use fused operators, such as an "
                               "optimizer with fused=True.",
                    .glassine = "Put the code under gs.jit, which fuses such chains.",
                    .mindspore = "Put the code under mindspore.jit with jit_level=\"O1\"."}),
      facts.source(best.front()),
      true};
}

}  // namespace glassine::profiler::rules
