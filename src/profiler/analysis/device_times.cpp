#include "profiler/analysis/device_times.h"

#include <algorithm>
#include <map>

#include "profiler/analysis/intervals.h"

namespace glassine::profiler {

std::vector<DeviceTimes> device_times(const Trace& trace) {
  struct Activity {
    int64_t start_ns = INT64_MAX, end_ns = INT64_MIN;
    IntervalUnion busy, compute, communication;
  };
  const Spans& spans = trace.spans;
  std::map<int32_t, Activity> devices;
  for (size_t span = 0; span < spans.size(); ++span) {
    if (!spans.is_kernel(span)) continue;
    const int64_t start_ns = spans.start_ns[span], end_ns = spans.end_ns(span);
    Activity& device = devices[trace.device_of(span)];
    device.start_ns = std::min(device.start_ns, start_ns);
    device.end_ns = std::max(device.end_ns, end_ns);
    device.busy.add(start_ns, end_ns);
    if (spans.kind[span] == SpanKind::compute) device.compute.add(start_ns, end_ns);
    if (spans.kind[span] == SpanKind::communication) device.communication.add(start_ns, end_ns);
  }

  std::vector<DeviceTimes> rows;
  for (const auto& [id, device] : devices) {
    const int64_t span_ns = device.end_ns - device.start_ns;
    rows.push_back({.id = id,
                    .span_ns = span_ns,
                    .compute_ns = device.compute.total_ns(),
                    .communication_ns = device.communication.total_ns(),
                    .overlap_ns = device.communication.total_shared_with(device.compute),
                    .idle_ns = span_ns - device.busy.total_ns()});
  }
  return rows;
}

}  // namespace glassine::profiler
