// The tables of markers, compilations and counters.
#include "profiler/export/vendor_tables.h"

namespace glassine::profiler {
namespace {

TableOf<Row> spans_of(const Trace& trace, const StepIndex& steps, std::string_view category) {
  const Spans& spans = trace.spans;
  std::vector<Row> rows;
  for (Row span = 0; span < spans.size(); ++span) {
    if (trace.category_of(span) == category) rows.push_back(span);
  }
  TableOf table(std::move(rows), trace.strings);
  table.add("Step Id", [&](Row span) { return steps.of(span); })
      .add("Name", [&](Row span) { return spans.name[span]; })
      .add("Start Time(us)", [&](Row span) { return Timestamp{spans.start_ns[span]}; })
      .add("Duration(us)", [&](Row span) {
        return Duration{spans.role[span] == Role::instant ? kUnknown : spans.duration_ns[span]};
      });
  return table;
}

struct CounterTotal {
  StringId group{}, name{}, unit{};
  int64_t count = 0;
  double least = INFINITY, most = -INFINITY, sum = 0;
};

std::vector<CounterTotal> counter_totals(const Trace& trace) {
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, CounterTotal> groups;
  for (const CounterSample& sample : trace.counters) {
    const std::tuple key(trace.strings[sample.name], trace.strings[sample.series],
                         trace.strings[sample.unit]);
    CounterTotal& total =
        groups.try_emplace(key, CounterTotal{sample.name, sample.series, sample.unit}).first->second;
    ++total.count;
    total.least = std::min(total.least, sample.value);
    total.most = std::max(total.most, sample.value);
    total.sum += sample.value;
  }
  std::vector<CounterTotal> rows;
  rows.reserve(groups.size());
  for (const auto& [key, total] : groups) rows.push_back(total);
  return rows;
}

Table markers_table(const Trace& trace, const StepIndex& steps) {
  return spans_of(trace, steps, kMarkerCategory)
      .add("Domain", [&](Row span) { return trace.field(span, Field::domain); })
      .add("Thread Id", [&](Row span) { return trace.tracks[trace.spans.track[span]].thread_id; })
      .take();
}

Table compilations_table(const Trace& trace, const StepIndex& steps) {
  return spans_of(trace, steps, kCompileCategory)
      .add("Reason", [&](Row span) { return trace.field(span, Field::reason); })
      .take();
}

Table counters_table(const Trace& trace, const StepIndex& steps) {
  using Sample = const CounterSample&;
  std::vector<CounterSample> samples(trace.counters.begin(), trace.counters.end());
  std::ranges::sort(samples, {},
                    [](Sample row) { return std::tuple(row.time_ns, row.name, row.series, row.track); });
  return TableOf(std::move(samples), trace.strings)
      .add("Step Id", [&](Sample row) { return steps.at(row.time_ns); })
      .add("Group", &CounterSample::name)
      .add("Name", &CounterSample::series)
      .add("Unit", &CounterSample::unit)
      .add("Timestamp(us)", [](Sample row) { return Timestamp{row.time_ns}; })
      .add("Value", &CounterSample::value)
      .take();
}

Table counter_statistic_table(const Trace& trace, const StepIndex& /*steps*/) {
  using Total = const CounterTotal&;
  return TableOf(counter_totals(trace), trace.strings)
      .add("Group", &CounterTotal::group)
      .add("Name", &CounterTotal::name)
      .add("Unit", &CounterTotal::unit)
      .add("Count", &CounterTotal::count)
      .add("Min", [](Total row) { return Rounded{row.least}; })
      .add("Avg", [](Total row) { return Rounded{row.sum / static_cast<double>(row.count)}; })
      .add("Max", [](Total row) { return Rounded{row.most}; })
      .add("Sum", [](Total row) { return Rounded{row.sum}; })
      .take();
}

constexpr auto kCaptureTables = std::to_array<CaptureTable>({
    {"l2_cache.csv", l2_cache_table},
    {"markers.csv", markers_table},
    {"compilations.csv", compilations_table},
    {"counter_statistic.csv", counter_statistic_table},
    {"counters.csv", counters_table},
});

}  // namespace

std::span<const CaptureTable> capture_tables() { return kCaptureTables; }

}  // namespace glassine::profiler
