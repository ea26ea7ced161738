#include "profiler/analysis/summary.h"

namespace glassine::profiler {

RankSummary summarize(const Trace& trace) {
  return {.rank = trace.rank,
          .command = trace.command,
          .events = trace.events,
          .devices = device_times(trace),
          .times = step_times(trace),
          .kernels = kernel_totals(trace),
          .host = host_work(trace)};
}

}  // namespace glassine::profiler
