#include "profiler/analysis/rates.h"

#include <cmath>

#include "base/numbers.h"

namespace glassine::profiler {

Rates rates_of(const Trace& trace, Row kernel) {
  const auto duration_ns = static_cast<double>(trace.spans.duration_ns[kernel]);
  const auto per_ns = [&](Field field) {
    const std::optional<double> amount = parse_real(trace.field(kernel, field));
    return amount && duration_ns > 0 ? *amount / duration_ns : NAN;
  };
  return {per_ns(Field::flops) * 1e9, per_ns(Field::bytes) * 1e9, per_ns(Field::roofline)};
}

int64_t hardware_count(const Trace& trace, Row kernel, std::string_view key) {
  return trace.arguments.integer(trace.spans.arguments_of(kernel), key).value_or(kUnknown);
}

}  // namespace glassine::profiler
