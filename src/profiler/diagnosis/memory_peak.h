// The most memory that a rank held, and what held it.
#pragma once

#include "profiler/trace/trace.h"

namespace glassine::profiler {

struct MemoryHolder {
  std::string op, source;  // Both are empty for what was allocated before the recording, or by no operator.
  int64_t bytes = 0, blocks = 0;
};

struct MemoryPoint {
  int64_t time_ns = 0, allocated = 0, reserved = kUnknown;
};

struct MemoryCurve {
  std::string device;
  bool has_totals = false;  // Otherwise it counts from 0 at the start of the recording.
  std::vector<MemoryPoint> points;

  // 0 before the first point.
  int64_t allocated_at(int64_t time_ns) const;
  MemoryPoint peak() const;
  // At most twice `count` points, with each stretch's highest and last.
  void thin(size_t count);
};

// Of the accelerator with the highest peak, or else of the CPU. It has no points if memory was not recorded.
MemoryCurve memory_curve(const Trace& trace);

// What was allocated on the device within `born` and is alive at its end, largest first.
std::vector<MemoryHolder> memory_holders(const Trace& trace, const std::string& device, Extent born);

// They add up to the peak: the last holder stands for what the recording does not explain, if there is any.
std::vector<MemoryHolder> holders_at_peak(const Trace& trace, const MemoryCurve& curve);

}  // namespace glassine::profiler
