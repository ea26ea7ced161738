#include "profiler/analysis/kernels.h"

#include <tuple>

namespace glassine::profiler {
namespace {

template <class Row>
std::vector<Row> with_shares(std::vector<Row> rows) {
  double total_ns = 0;
  for (const Row& row : rows) total_ns += static_cast<double>(row.durations.total_ns);
  for (Row& row : rows) row.share = total_ns > 0 ? static_cast<double>(row.durations.total_ns) / total_ns : 0;
  return rows;
}

}  // namespace

std::vector<Launch> launches(const Trace& trace) {
  const Spans& spans = trace.spans;
  std::vector<Launch> rows;
  std::vector<int64_t> tasks(trace.tracks.size());
  std::map<int32_t, int64_t> previous_end_ns;  // By device.
  auto step = trace.steps.begin();
  for (size_t span = 0; span < spans.size(); ++span) {
    if (spans.kind[span] != SpanKind::compute && spans.kind[span] != SpanKind::communication) continue;
    const int64_t start_ns = spans.start_ns[span];
    int64_t& end_ns = previous_end_ns.try_emplace(trace.device_of(span), start_ns).first->second;
    Launch launch{
        .span = span, .task = tasks[spans.track[span]]++, .wait_ns = std::max<int64_t>(start_ns - end_ns, 0)};
    end_ns = spans.end_ns(span);
    while (step != trace.steps.end() && step->end_ns <= start_ns) ++step;
    if (step != trace.steps.end() && step->start_ns <= start_ns) launch.step = step->number;
    rows.push_back(launch);
  }
  return rows;
}

std::vector<KernelTotal> kernel_totals(const Trace& trace) {
  const Spans& spans = trace.spans;
  std::map<std::pair<int32_t, StringId>, KernelTotal> groups;
  for (size_t span = 0; span < spans.size(); ++span) {
    if (!spans.is_kernel(span)) continue;
    const int32_t device = trace.device_of(span);
    KernelTotal& row = groups[{device, spans.name[span]}];
    if (row.durations.count == 0)
      row = {device, std::string(trace.strings[spans.name[span]]), spans.kind[span]};
    row.durations.add(spans.duration_ns[span]);
  }
  return with_shares(by_falling_total(std::move(groups)));
}

std::vector<OpTypeTotal> op_type_totals(const Trace& trace) {
  const Spans& spans = trace.spans;
  std::map<std::tuple<int32_t, StringId, StringId>, OpTypeTotal> groups;
  for (size_t span = 0; span < spans.size(); ++span) {
    if (spans.kind[span] != SpanKind::compute) continue;
    const int32_t device = trace.device_of(span);
    const StringId type = spans.type[span], core = trace.details[spans.detail[span]].core;
    OpTypeTotal& row = groups[{device, type, core}];
    if (row.durations.count == 0)
      row = {device, std::string(trace.strings[type]), std::string(trace.strings[core])};
    row.durations.add(spans.duration_ns[span]);
  }
  return with_shares(by_falling_total(std::move(groups)));
}

}  // namespace glassine::profiler
