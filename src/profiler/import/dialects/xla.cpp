// JAX and TensorFlow 2, from JSON or XSpace; and the timelines of TensorFlow 1.
#include "base/numbers.h"
#include "base/text.h"
#include "profiler/import/dialects/dialects.h"

namespace glassine::profiler {
namespace {

int32_t number_after(std::string_view text, std::string_view marker) {
  const size_t found = text.find(marker);
  const int64_t number =
      found == std::string_view::npos ? 0 : leading_integer(text.substr(found + marker.size())).value_or(0);
  return static_cast<int32_t>(std::min<int64_t>(number, INT32_MAX));
}

SpanKind device_kind(std::string_view name) {
  const std::string lower = lower_case(name);
  if (starts_with_any(lower, {"memcpy", "memset"})) return SpanKind::memory;
  return kernel_kind(name);
}

// Control flow only surrounds the operators that compute.
SpanKind hlo_kind(std::string_view name) {
  if (name.starts_with('%')) name.remove_prefix(1);
  if (starts_with_any(name, {"all-reduce", "all-gather", "all-to-all", "reduce-scatter", "collective-",
                             "ragged-all-to-all", "all_gather", "all_to_all", "reduce_scatter", "psum",
                             "ppermute", "send", "recv"})) {
    return SpanKind::communication;
  }
  const std::string_view opcode = name.substr(0, name.find_first_of(". "));
  return is_any_of(opcode, {"while", "call", "conditional"}) ? SpanKind::none : SpanKind::compute;
}

enum class XlaLane : uint8_t { host, stream, hlo_ops, steps, repeat };

}  // namespace

bool classify_xla(Reading& reading, const Lanes& lanes) {
  Trace& trace = reading.trace;
  if (!has_process(trace, [](std::string_view name) { return contains_any(name, {"/host:", "/device:"}); }))
    return false;
  trace.origin.producer = kXla;
  std::vector<XlaLane> roles;
  for (Track& track : trace.tracks) {
    const std::string_view process = trace.strings[track.process_name],
                           thread = trace.strings[track.thread_name];
    const bool is_gpu = contains(process, "/device:GPU:"), is_tpu = contains(process, "/device:TPU:");
    XlaLane lane = contains(process, "/device:") ? XlaLane::repeat : XlaLane::host;
    if (is_gpu || is_tpu) track.device = number_after(process, "PU:");
    if (is_gpu && thread.starts_with("Stream #")) {
      lane = XlaLane::stream;
      track.stream = number_after(thread, "#");
    }
    if (is_tpu && thread == "XLA Ops") lane = XlaLane::hlo_ops;
    if (lane == XlaLane::repeat && thread == "Steps") lane = XlaLane::steps;
    roles.push_back(lane);
  }

  Spans& spans = trace.spans;
  std::vector<bool> launches(spans.size() - lanes.first_row);
  for (const Keyed entry : lanes.correlated) launches[entry.span - lanes.first_row] = true;
  Memo<SpanKind> device_kinds, hlo_kinds;
  std::vector<Step> device_steps;
  bool has_host_steps = false;
  decide_each(spans, lanes, [&](Row row) -> Meaning {
    const std::string_view name = trace.name_of(row);
    const auto as_hlo = [&] { return hlo_kinds.get(spans.name[row], [&] { return hlo_kind(name); }); };
    switch (roles[spans.track[row]]) {
      case XlaLane::stream:
        return {Role::device, device_kinds.get(spans.name[row], [&] { return device_kind(name); })};
      case XlaLane::hlo_ops:
        return {as_hlo() == SpanKind::none ? Role::other : Role::device, as_hlo()};
      case XlaLane::steps:
        if (const std::optional<int64_t> number = parse_integer(after_last(name, " ")))
          device_steps.push_back({*number, spans.start_ns[row], spans.end_ns(row), false});
        return {Role::other};
      case XlaLane::repeat:
        return {Role::other};
      case XlaLane::host:
        break;
    }
    if (name.starts_with('$')) return {Role::frame};
    if (launches[row - lanes.first_row]) return {Role::api};
    if (trace.number(row, Field::step) != kUnknown) {
      has_host_steps = true;
      return {Role::step};
    }
    return trace.field(row, Field::hlo_op).empty() ? Meaning{} : Meaning{Role::op, as_hlo()};
  });
  if (!has_host_steps) trace.steps.insert(trace.steps.end(), device_steps.begin(), device_steps.end());
  return true;
}

bool classify_tensorflow(Reading& reading, const Lanes& lanes) {
  Trace& trace = reading.trace;
  if (!has_process(trace,
                   [](std::string_view name) { return name.starts_with('/') && name.ends_with(" Compute"); }))
    return false;
  trace.origin.producer = "TensorFlow";
  // "stream:all" and "memcpy" repeat the single streams, where the file has those.
  const bool has_streams = has_process(trace, [](std::string_view name) {
    return contains(name, "/stream:") && !contains(name, "/stream:all");
  });
  std::vector<XlaLane> roles;
  for (Track& track : trace.tracks) {
    const std::string process = lower_case(trace.strings[track.process_name]);
    const bool is_summary = contains_any(process, {"/stream:all", "/memcpy"});
    const bool is_stream = is_summary || contains(process, "/stream:");
    roles.push_back(!process.ends_with(" compute") || (is_summary && has_streams) ? XlaLane::repeat
                    : is_stream                                                   ? XlaLane::stream
                                                                                  : XlaLane::host);
    if (is_stream) track.device = number_after(process, "gpu:");
    if (is_stream && !is_summary) track.stream = number_after(process, "/stream:");
  }
  decide_each(trace.spans, lanes, [&](Row row) -> Meaning {
    const XlaLane lane = roles[trace.spans.track[row]];
    if (lane == XlaLane::repeat) return {Role::other};
    return lane == XlaLane::host ? Meaning{Role::op, SpanKind::compute}
                                 : Meaning{Role::device, device_kind(trace.name_of(row))};
  });
  return true;
}

}  // namespace glassine::profiler
