// How fast a kernel ran, and how near that is to what its machine can do.
#pragma once

#include "profiler/trace/trace.h"

namespace glassine::profiler {

// What the trace does not determine is NaN.
struct Rates {
  double flops_per_s, bytes_per_s;
  double roofline_share;  // The time at the machine's limit over the time taken.
};

Rates rates_of(const Trace& trace, Row kernel);

// Under a key of field_keys.h, or kUnknown.
int64_t hardware_count(const Trace& trace, Row kernel, std::string_view key);

}  // namespace glassine::profiler
