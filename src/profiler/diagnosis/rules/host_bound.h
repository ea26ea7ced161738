// The host, and not the kernels, sets the pace.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

// Code outside any operator holds up nearly every step at one go.
inline std::optional<Finding> long_pause(const RankFacts& facts) {
  constexpr double kShortestNs = 1e6, kLeastShare = 0.1, kMostSteps = 0.8;
  if (!facts.reaches(facts.path[Cause::host_code], kLeastShare)) return {};
  const auto is_pause = [&](const Piece& piece) {
    return piece.cause == Cause::host_code &&
           piece.duration_ns() >= std::max(kShortestNs, kLeastShare * facts.step_ns / 2);
  };
  std::vector<Piece> pauses;
  std::vector<bool> has_pause(facts.digest.steps.size());
  facts.graph.for_each_critical_piece([&](size_t step, const Piece& piece) {
    if (step < facts.digest.warm_up || !is_pause(piece)) return;
    pauses.push_back(piece);
    has_pause[step] = true;
  });
  const auto steps = static_cast<double>(std::ranges::count(has_pause, true));
  if (steps < kMostSteps * facts.steps) return {};
  const double gain_ns = facts.gain({[&](const Piece& piece) { return is_pause(piece) ? 1.0 : 0.0; }});
  if (!facts.reaches(gain_ns, kLeastShare)) return {};

  std::ranges::sort(pauses, {}, &Piece::duration_ns);
  const Piece& typical = pauses[pauses.size() / 2];
  const Row before = facts.graph.work_before(typical.start_ns),
            near = typical.span != kNoRow ? typical.span : before;
  const std::string place = near == kNoRow
                                ? ""
                                : fmt::format(", {} {}", typical.span != kNoRow ? "inside" : "after",
                                              brief(facts.trace.name_of(near)));
  return Finding{
      "host_bound",
      "The host pauses outside any operator",
      gain_ns,
      fmt::format(
          "The host runs no operator for {} at one go{}.{}", duration_text(typical.duration_ns()), place,
          facts.steps > 1 ? fmt::format(" Such pauses are in {} of {}.", steps, counted(facts.steps, "step"))
                          : ""),
      "Look at what the program does there, such as preparing data, logging or writing files. Do it less "
      "often, or in the background. A recording with stacks or markers shows the line.",
      near == kNoRow || facts.trace.origin.producer == kGlassine
          ? ""
          : printable(source_at(facts.trace, facts.trace.spans.track[near],
                                typical.start_ns + (typical.end_ns - typical.start_ns) / 2))};
}

// Per step. On a CPU, PyTorch's operators stand for kernels, and hold their own dispatch.
inline double dispatch_in_kernels_ns(const RankFacts& facts) {
  constexpr int64_t kDispatchNs = 2'000;
  if (facts.digest.has_device) return 0;
  const Spans& spans = facts.trace.spans;
  double sum_ns = 0;
  for (const Row kernel : facts.kernels) {
    if (spans.kind[kernel] == SpanKind::compute && spans.role[kernel] == Role::op)
      sum_ns += static_cast<double>(std::min(spans.duration_ns[kernel], kDispatchNs));
  }
  return std::min(sum_ns / facts.steps, facts.path[Cause::compute]);
}

inline std::optional<Finding> host_bound(const RankFacts& facts) {
  constexpr double kLeastIdleShare = 0.15, kLeastCpuShare = 0.4, kExplainedByWaits = 0.7;
  if (!facts.digest.has_host || !facts.digest.has_kernels) return {};
  CauseTimes times = facts.digest.has_device ? facts.idle : facts.path;
  times[Cause::dispatch] += dispatch_in_kernels_ns(facts);
  const double cost_ns = times.sum({Cause::dispatch, Cause::host_code, Cause::launch});
  if (std::optional<Finding> pause = long_pause(facts)) return pause;
  if (!facts.reaches(cost_ns, facts.digest.has_device ? kLeastIdleShare : kLeastCpuShare)) return {};
  if (facts.gain_without_waits() >= kExplainedByWaits * cost_ns) return {};
  std::vector<double> durations_ns;
  durations_ns.reserve(facts.kernels.size());
  for (const Row kernel : facts.kernels)
    durations_ns.push_back(static_cast<double>(facts.trace.spans.duration_ns[kernel]));
  const std::string launching = facts.digest.has_device ? fmt::format(", {} from launches to their kernels",
                                                                      duration_text(times[Cause::launch]))
                                                        : "";
  return Finding{
      "host_bound",
      facts.digest.has_device ? "The host cannot keep the device busy" : "The time goes between the kernels",
      cost_ns,
      fmt::format("No kernel runs for {}: {} in operators' dispatch, {} in other host code{}. There are {}, "
                  "with a median of {}.",
                  facts.describe(cost_ns), duration_text(times[Cause::dispatch]),
                  duration_text(times[Cause::host_code]), launching,
                  counted(static_cast<double>(facts.kernels.size()) / facts.steps, "kernel"),
                  duration_text(median(std::move(durations_ns)))),
      facts.advise(
          {.other = "Launch fewer and larger kernels: raise the batch size, fuse small kernels, or replay "
                    "the step as a graph.",
           .pytorch = facts.trace.origin.producer == kAscend
                          ? "Raise the batch size, use torch_npu's fused operators and optimizers, or set "
                            "TASK_QUEUE_ENABLE=2. Recording stacks and shapes slows the host too."
                      : facts.digest.has_device
                          ? "Raise the batch size, or use torch.compile(mode=\"reduce-overhead\") or CUDA "
                            "graphs. Recording stacks and shapes slows the host too."
                          : "Raise the batch size, or use torch.compile and an optimizer with fused=True. "
                            "Recording stacks and shapes slows the host too.",
           .glassine =
               "Put the whole step, with its gradient and update, under gs.jit, or raise the batch size.",
           .jax = "Put the whole step under jax.jit, and run several steps in one call with jax.lax.scan.",
           .mindspore = "Put the whole step under mindspore.jit, or raise the batch size."}),
      "",
      true};
}

}  // namespace glassine::profiler::rules
