#include "profiler/analysis/operators.h"

#include "base/text.h"
#include "profiler/analysis/groups.h"

namespace glassine::profiler {
namespace {

// Calls `add(operator, time, is_on_core)` for each task that an operator launched on a device.
template <class Add>
void for_each_launched(const Trace& trace, Add add) {
  const Spans& spans = trace.spans;
  const Field names_core = trace.origin.producer == kGlassine ? Field::core : Field::task_type;
  for (Row span = 0; span < spans.size(); ++span) {
    if (spans.role[span] != Role::device || spans.op[span] == kNoRow || !spans.is_kernel(span)) continue;
    add(spans.op[span], spans.duration_ns[span], trace.field(span, names_core) == "AI_CORE");
  }
}

}  // namespace

int64_t time_inside_parent(const Spans& spans, Row span) {
  return std::max<int64_t>(
      std::min(spans.end_ns(span), spans.end_ns(spans.parent[span])) - spans.start_ns[span], 0);
}

std::vector<OperatorCall> operator_calls(const Trace& trace) {
  const Spans& spans = trace.spans;
  std::vector<OperatorCall> calls;
  FlatVector<Row> call_of(spans.size(), kNoRow);
  for (Row span = 0; span < spans.size(); ++span) {
    const Row parent = spans.parent[span];
    if (parent != kNoRow && call_of[parent] != kNoRow)
      calls[call_of[parent]].host_self_ns -= time_inside_parent(spans, span);
    if (!is_operator(spans.role[span])) continue;
    call_of[span] = calls.size();
    calls.push_back({span, spans.name[span], trace.field_id(span, Field::input_shapes),
                     trace.field_id(span, Field::stack), spans.duration_ns[span], spans.duration_ns[span]});
  }
  for_each_launched(trace, [&](Row op, int64_t time_ns, bool is_on_core) {
    if (call_of[op] == kNoRow) return;
    add_saturating(calls[call_of[op]].device_self_ns, time_ns);
    add_saturating(calls[call_of[op]].core_self_ns, is_on_core ? time_ns : 0);
  });
  // Children come after their parents.
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    add_saturating(call->device_total_ns, call->device_self_ns);
    add_saturating(call->core_total_ns, call->core_self_ns);
    const Row outer = spans.op[call->span];
    if (outer == kNoRow || call_of[outer] == kNoRow) continue;
    add_saturating(calls[call_of[outer]].device_total_ns, call->device_total_ns);
    add_saturating(calls[call_of[outer]].core_total_ns, call->core_total_ns);
  }
  calls.insert(calls.end(), trace.given.operator_calls.begin(), trace.given.operator_calls.end());
  return calls;
}

std::vector<bool> repeated_calls(const Trace& trace) {
  const Spans& spans = trace.spans;
  FlatVector<uint8_t> children(spans.size(), 0);  // Counts up to 2.
  for (const Row parent : spans.parent) {
    if (parent != kNoRow && children[parent] < 2) ++children[parent];
  }
  std::vector<bool> repeats(spans.size());
  for (Row span = 0; span < spans.size(); ++span) {
    const Row parent = spans.parent[span];
    if (parent != kNoRow && spans.name[parent] == spans.name[span] && children[parent] == 1 &&
        spans.role[parent] == spans.role[span])
      repeats[span] = true;
  }
  return repeats;
}

std::vector<OperatorTotal> operator_totals(const Trace& trace, DeviceTime device_time) {
  const Spans& spans = trace.spans;
  Groups<uint64_t, OperatorTotal> groups;
  const auto group = [&](StringId name, Role role, StringId category) -> OperatorTotal& {
    return groups.of(name, static_cast<uint64_t>(category) << 8 | static_cast<uint64_t>(role),
                     [=] { return OperatorTotal{name, category, role}; });
  };
  const auto total_of = [&](Row span) -> OperatorTotal& {
    return group(spans.name[span], spans.role[span], spans.category[span]);
  };
  const auto is_listed = [&](Row span) {
    return is_operator(spans.role[span]) || spans.role[span] == Role::api;
  };

  const std::vector<bool> repeats_parent = repeated_calls(trace);
  for (Row span = 0; span < spans.size(); ++span) {
    const Row parent = spans.parent[span];
    if (parent != kNoRow && is_listed(parent))
      total_of(parent).host_self_ns -= time_inside_parent(spans, span);
    if (!is_listed(span)) continue;
    OperatorTotal& total = total_of(span);
    add_saturating(total.host_self_ns, spans.duration_ns[span]);
    if (!repeats_parent[span]) total.durations.add(spans.duration_ns[span]);
  }

  const bool has_device_time = device_time == DeviceTime::included;
  for (const OperatorCall& call : has_device_time ? operator_calls(trace) : trace.given.operator_calls) {
    OperatorTotal& total = call.span == kNoRow ? group(call.name, Role::op, {}) : total_of(call.span);
    add_saturating(total.device_self_ns, call.device_self_ns);
    if (call.span == kNoRow || !repeats_parent[call.span])
      add_saturating(total.device_total_ns, call.device_total_ns);
    if (call.span != kNoRow) continue;
    total.durations.add(call.host_total_ns);
    add_saturating(total.host_self_ns, call.host_self_ns);
  }
  std::vector<OperatorTotal> rows = groups.take();
  std::erase_if(rows, [](const OperatorTotal& row) { return row.durations.count == 0; });
  sort_by_falling_total(rows, [&](const OperatorTotal& row) {
    return std::pair(trace.strings[row.name], trace.strings[row.category]);
  });
  return rows;
}

std::vector<ApiRow> api_totals(const Trace& trace) {
  const Spans& spans = trace.spans;
  struct Running : ApiRow {
    double mean_us = 0;
  };
  std::map<std::pair<std::string_view, std::string_view>, Running> groups;
  Groups<StringId, Running*> by_name;
  for (Row span = 0; span < spans.size(); ++span) {
    if (spans.role[span] != Role::api) continue;
    const StringId given = trace.field_id(span, Field::level),
                   level = given != StringId::empty ? given : spans.category[span];
    Running& row = *by_name.of(spans.name[span], level, [&] {
      const std::pair key(trace.strings[level], after_last(trace.name_of(span), "@"));
      return &groups.try_emplace(key, Running{{key.first, key.second}}).first->second;
    });
    // Welford's method, which loses no digits to a large mean.
    row.durations.add(spans.duration_ns[span]);
    const double time_us = static_cast<double>(spans.duration_ns[span]) / 1000,
                 before_us = time_us - row.mean_us;
    row.mean_us += before_us / static_cast<double>(row.durations.count);
    row.variance_us2 += before_us * (time_us - row.mean_us);
  }
  std::vector<ApiRow> rows;
  rows.reserve(groups.size() + trace.given.api_totals.size());
  for (const auto& [key, row] : groups)
    rows.push_back(
        {row.level, row.name, row.durations, row.variance_us2 / static_cast<double>(row.durations.count)});
  for (const ApiTotal& given : trace.given.api_totals)
    rows.push_back(
        {trace.strings[given.level], trace.strings[given.name], given.durations, given.variance_us2});
  sort_by_falling_total(rows, [](const ApiRow& row) { return std::pair(row.name, row.level); });
  return rows;
}

std::vector<DataLoadingRow> data_loading(const Trace& trace) {
  const Spans& spans = trace.spans;
  std::map<StringId, Durations> groups;
  Memo<bool> loads;
  for (Row span = 0; span < spans.size(); ++span) {
    if (is_operator(spans.role[span]) &&
        loads.get(spans.name[span], [&] { return loads_data(trace.name_of(span)); }))
      groups[spans.name[span]].add(spans.duration_ns[span]);
  }
  for (const OperatorCall& call : trace.given.operator_calls) {
    if (trace.given.data_loading.empty() && loads_data(trace.strings[call.name]))
      groups[call.name].add(call.host_total_ns);
  }
  // "Dataset::{operation}::{stage}" or "enumerate(DataLoader)#{operation}.{stage}".
  std::vector<DataLoadingRow> rows;
  for (const auto& [id, durations] : groups) {
    const bool is_mindspores = trace.strings[id].starts_with("Dataset::");
    const std::string_view name = after_last(trace.strings[id], is_mindspores ? "Dataset::" : "#"),
                           separator = is_mindspores ? "::" : ".";
    const size_t end = name.find(separator);
    rows.push_back({name.substr(0, end),
                    end == std::string_view::npos ? "" : name.substr(end + separator.size()), "", durations});
  }
  for (const DataLoading& given : trace.given.data_loading)
    rows.push_back({trace.strings[given.operation], trace.strings[given.stage], trace.strings[given.info],
                    given.durations});
  sort_by_falling_total(
      rows, [](const DataLoadingRow& row) { return std::tuple(row.operation, row.stage, row.info); });
  return rows;
}

}  // namespace glassine::profiler
