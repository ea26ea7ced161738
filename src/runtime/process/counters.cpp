#include "runtime/process/counters.h"

#include "glassine/runtime.h"

namespace glassine {

LiveCounters live_counters;

runtime::Counters runtime::counters() {
  return {.launches = live_counters.launches,
          .graphs_compiled = live_counters.graphs_compiled,
          .kernels_compiled = live_counters.kernels_compiled,
          .kernels_loaded = live_counters.kernels_loaded};
}

}  // namespace glassine
