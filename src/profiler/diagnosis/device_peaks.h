#pragma once

#include "profiler/trace/trace.h"

namespace glassine::profiler {

// Each is 0 if unknown.
struct Peaks {
  double flops_per_s = 0, bytes_per_s = 0;
};

struct DevicePeaks {
  double float64 = 0, float32 = 0, float16 = 0, bytes_per_s = 0;

  double flops_per_s(std::string_view dtype) const {
    return dtype == "float64" ? float64 : dtype == "float16" || dtype == "bfloat16" ? float16 : float32;
  }
};

// What the user gave, else what our capture measured, else the maker's figures for the device's name.
DevicePeaks peaks_of(const Trace& trace, Peaks given);

}  // namespace glassine::profiler
