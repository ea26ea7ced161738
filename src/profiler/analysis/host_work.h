#pragma once

#include <string>
#include <vector>

#include "profiler/analysis/groups.h"
#include "profiler/trace/trace.h"

namespace glassine::profiler {

struct HostWork {
  std::string category, name;
  Durations durations;
  int64_t self_ns = 0;  // Less the kernels and host spans directly inside, on the same track.
};

// Host spans by category and name, largest total first.
std::vector<HostWork> host_work(const Trace& trace);

}  // namespace glassine::profiler
