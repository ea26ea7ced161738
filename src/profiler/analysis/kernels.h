// Kernels one by one, by name and by op type.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profiler/analysis/groups.h"
#include "profiler/trace/trace.h"

namespace glassine::profiler {

struct Launch {
  size_t span;
  int64_t task;                 // Counts the launches of its track from 0.
  int64_t wait_ns;              // Since the end of the device's previous launch on any track; never negative.
  std::optional<int64_t> step;  // The step in which it starts.
};

// Computing and communication kernels in order of their start.
std::vector<Launch> launches(const Trace& trace);

struct KernelTotal {
  int32_t device = 0;
  std::string name;
  SpanKind kind = SpanKind::compute;
  Durations durations;
  double share = 0;  // Of the time of all kernels, from 0 to 1.
};

// A row for each device and name, largest total first.
std::vector<KernelTotal> kernel_totals(const Trace& trace);

struct OpTypeTotal {
  int32_t device = 0;
  std::string type, core;
  Durations durations;
  double share = 0;  // Of the time of all computing kernels, from 0 to 1.
};

// Computing kernels by device, op type and core, largest total first.
std::vector<OpTypeTotal> op_type_totals(const Trace& trace);

}  // namespace glassine::profiler
