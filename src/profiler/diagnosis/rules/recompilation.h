// Compiling goes on after the first step.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

inline std::optional<Finding> recompilation(const RankFacts& facts) {
  constexpr double kLeastShare = 0.03;
  const int64_t steps = facts.steps_with(Cause::compilation);
  // One late compilation is a new branch, such as the first evaluation.
  if (steps < 2 || !facts.reaches(facts.path[Cause::compilation], kLeastShare)) return {};
  const double gain_ns = facts.gain_without(Cause::compilation);
  if (!facts.reaches(gain_ns, kLeastShare)) return {};
  const Row longest = facts.longest_span(Cause::compilation);
  const std::string_view reason = facts.trace.field(longest, Field::reason);
  return Finding{
      "recompilation",
      "Steps keep compiling",
      gain_ns,
      fmt::format("{} of {} compile, for {} on average. {}", steps, counted(facts.steps, "step"),
                  facts.describe(facts.path[Cause::compilation]),
                  reason.empty() ? fmt::format("The longest is {}.", facts.place_of(longest))
                                 : fmt::format("The reason for the longest: {}.", printable(reason))),
      facts.advise(
          {.other = "Keep shapes and dtypes the same from step to step: pad inputs to a few sizes, and drop "
                    "the last, short batch.",
           .pytorch =
               facts.trace.origin.producer == kAscend
                   ? "Call torch_npu.npu.set_compile_mode(jit_compile=False), or pad inputs to a few sizes."
                   : "Pad inputs to a few sizes, or pass dynamic=True to torch.compile. "
                     "TORCH_LOGS=recompiles prints each reason.",
           .glassine = "Pad inputs to a few sizes, and batch with drop_remainder=True. The table "
                       "`compilations` of `glassine query` has each reason.",
           .jax = "Pad inputs to a few sizes, keep changing values out of static arguments, and call jax.jit "
                  "once, outside the loop. The option jax_explain_cache_misses prints each reason."}),
      facts.source(longest)};
}

}  // namespace glassine::profiler::rules
