// The host's operators and API calls, with the device time that they cause.
#pragma once

#include <vector>

#include "profiler/trace/trace.h"

namespace glassine::profiler {

// What a span takes from its parent's self time.
int64_t time_inside_parent(const Spans& spans, Row span);

// Each call of an operator or annotation, in order of time. Its self time leaves out the spans directly
// inside.
std::vector<OperatorCall> operator_calls(const Trace& trace);

// As in PyTorch's `key_averages`, a call whose only child has the same name counts as one call. This tells
// such children.
std::vector<bool> repeated_calls(const Trace& trace);

struct OperatorTotal {
  StringId name{}, category{};
  Role role = Role::op;
  Durations durations;
  int64_t host_self_ns = 0, device_self_ns = 0, device_total_ns = 0;
};

enum class DeviceTime : uint8_t { left_out, included };

// Operators, annotations and API calls by name, largest total first. Repeated calls count once.
std::vector<OperatorTotal> operator_totals(const Trace& trace, DeviceTime device_time);

// By level and name, largest total first.
struct ApiRow {
  std::string_view level, name;
  Durations durations;
  double variance_us2 = 0;
};
std::vector<ApiRow> api_totals(const Trace& trace);

struct DataLoadingRow {
  std::string_view operation, stage, info;
  Durations durations;
};
std::vector<DataLoadingRow> data_loading(const Trace& trace);

}  // namespace glassine::profiler
