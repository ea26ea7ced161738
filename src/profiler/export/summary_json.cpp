#include <fmt/core.h>

#include "profiler/export/summary_formats.h"
#include "profiler/export/text_buffer.h"

namespace glassine::profiler {
namespace {

std::string_view kind_name(SpanKind kind) {
  if (kind == SpanKind::communication) return "communication";
  return kind == SpanKind::memory ? "memory" : "compute";
}

std::string to_json(const DeviceTimes& device) {
  return fmt::format(
      R"({{"id": {}, "span_ns": {}, "compute_ns": {}, "communication_ns": {}, "overlap_ns": {}, "idle_ns": {}}})",
      device.id, device.span_ns, device.compute_ns, device.communication_ns, device.overlap_ns,
      device.idle_ns);
}

std::string to_json(const StepTime& step) {
  return fmt::format(R"({{"step": {}, "duration_ns": {}}})", step.number, step.split.duration_ns);
}

std::string to_json(const KernelTotal& kernel) {
  return fmt::format(R"({{"device": {}, "name": {}, "kind": "{}", "count": {}, "total_ns": {}}})",
                     kernel.device, json_string(kernel.name), kind_name(kernel.kind), kernel.durations.count,
                     kernel.durations.total_ns);
}

std::string to_json(const Warning& warning) {
  return fmt::format(R"({{"code": "{}", "count": {}, "message": {}}})", warning.code, warning.count,
                     json_string(fmt::format("{} ({})", warning.advice, warning.where)));
}

std::string to_json(const RankSummary& rank);

// An element to a line, so that line-based tools work on it.
template <class Row>
std::string to_json(const std::vector<Row>& rows, size_t indent) {
  std::string text = "[";
  for (const Row& row : rows)
    text.append(text.size() > 1 ? ",\n" : "\n").append(indent, ' ').append(to_json(row));
  return text + ']';
}

std::string to_json(const RankSummary& rank) {
  return fmt::format(
      "{{\"rank\": {}, \"events\": {},\n   \"devices\": {},\n   \"steps\": {},\n   \"kernels\": {}}}",
      rank.rank, rank.events, to_json(rank.devices, 4), to_json(rank.times.steps, 4),
      to_json(rank.kernels, 4));
}

}  // namespace

std::string summary_json(const Summary& summary) {
  return fmt::format("{{\"format\": 1,\n \"ranks\": {},\n \"findings\": [],\n \"warnings\": {}}}\n",
                     to_json(summary.ranks, 2), to_json(summary.warnings, 2));
}

}  // namespace glassine::profiler
