// Products run in a wider type than the device is fast at.
#pragma once

#include "profiler/diagnosis/rules/rule.h"

namespace glassine::profiler::rules {

inline std::optional<Finding> precision(const RankFacts& facts) {
  // The narrower type is taken to be twice as fast, which most devices exceed.
  constexpr double kRemoved = 0.5, kLeastShare = 0.1;
  const Trace& trace = facts.trace;
  const bool has_device = facts.digest.has_device;
  std::vector<std::pair<Row, double>> shares;
  bool is_double = false;
  for (const auto& [kernel, index] : facts.work.kernels) {
    const RooflineRow& row = facts.work.rows[index];
    if (!row.is_product || (row.dtype != "float64" && (row.dtype != "float32" || !has_device))) continue;
    shares.emplace_back(kernel, kRemoved);
    is_double |= row.dtype == "float64";
  }
  // Without shapes, the libraries' names tell the type.
  if (has_device && facts.work.kernels.empty()) {
    Memo<bool> is_wide;
    for (const Row kernel : facts.kernels) {
      if (is_wide.get(trace.spans.name[kernel], [&] {
            return contains_any(trace.name_of(kernel), {"sgemm", "scudnn", "dgemm", "tf32", "f32f32_f32f32"});
          }))
        shares.emplace_back(kernel, kRemoved);
    }
  }
  const double gain_ns = facts.gain_from(shares, kLeastShare);
  if (!facts.reaches(gain_ns, kLeastShare)) return {};
  double wide_ns = 0;
  for (const auto& [kernel, share] : shares)
    wide_ns += static_cast<double>(trace.spans.duration_ns[kernel]) / facts.steps;
  const Row longest = longest_of(trace, shares);
  return Finding{
      "precision",
      is_double ? "Products run in float64" : "Products run in float32",
      gain_ns,
      fmt::format("Matmuls, convolutions and attention in that type take {}, longest in {}.",
                  facts.describe(wide_ns), brief(operator_of(trace, longest))),
      is_double
          ? "Convert the model and its inputs to float32. NumPy makes float64 arrays unless it is told "
            "otherwise."
          : facts.advise(
                {.other = "Use mixed precision, with bfloat16 or float16 for the products.",
                 .pytorch = "Run the forward pass under torch.autocast, with bfloat16, or with float16 and a "
                            "GradScaler.",
                 .jax = "Cast the products' operands to jnp.bfloat16, and keep the parameters in float32.",
                 .mindspore = "Use mindspore.amp.auto_mixed_precision."}),
      facts.source(longest),
      true};
}

}  // namespace glassine::profiler::rules
