#pragma once

#include <atomic>
#include <cstdint>

namespace glassine {

// The live figures behind runtime::counters().
struct LiveCounters {
  std::atomic<int64_t> launches{0}, graphs_compiled{0}, kernels_compiled{0}, kernels_loaded{0};
};

extern LiveCounters live_counters;

}  // namespace glassine
