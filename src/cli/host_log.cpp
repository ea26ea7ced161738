#include "cli/host_log.h"

#include <fmt/core.h>

#include <chrono>

#include "base/run_names.h"
#include "base/text.h"
#include "cli/console.h"
#include "profiler/export/csv.h"

namespace glassine::cli {
namespace {

using recorder::kHostSeries;

constexpr int64_t kMostRows = 1'000'000;  // Five and a half hours, in 150 MB.
constexpr int64_t kMostTextPerRow = 400;  // In all tables together.

template <class Clock>
int64_t now_ns() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

profiler::Cell cell_of(double value, std::string_view unit) {
  if (std::isnan(value)) return profiler::Empty{};
  if (is_any_of(unit, {"%", "us"})) return profiler::Rounded{value};
  return int64_t{std::llround(value)};
}

}  // namespace

int64_t monotonic_ns() { return now_ns<std::chrono::steady_clock>(); }

HostLog::HostLog(const RecordPlan& plan, int64_t start_ns)
    : plan_(plan),
      begin_ns_(start_ns + plan.delay_ns.value_or(0)),
      end_ns_(plan.duration_ns ? begin_ns_ + *plan.duration_ns : INT64_MAX),
      unix_offset_ns_(now_ns<std::chrono::system_clock>() - monotonic_ns()),
      most_rows_(std::min(kMostRows, plan.storage_limit.value_or(INT64_MAX) / kMostTextPerRow)) {}

void HostLog::start(int pid) {
  if (plan_.host_kinds.empty()) return;
  try {
    sampler_.emplace(plan_.host_kinds, pid, true,
                     [this](const recorder::HostSample& sample) { add(sample); });
  } catch (const std::exception& error) {
    tell(fmt::format("warning: the program goes on without --host-sys: {}", error.what()));
  }
}

void HostLog::add(const recorder::HostSample& sample) {
  Row row{monotonic_ns()};
  if (row.monotonic_ns < begin_ns_ || row.monotonic_ns > end_ns_) return;
  for (size_t index = 0; index < sample.size(); ++index) row.values[index] = sample[index].value_or(NAN);
  rows_.push_back(row);
  while (row.monotonic_ns - rows_.front().monotonic_ns > plan_.keep_last_ns.value_or(INT64_MAX))
    rows_.pop_front();
  for (; rows_.size() > most_rows_; ++dropped_) rows_.pop_front();
}

std::vector<std::string> HostLog::write(const std::filesystem::path& folder) const {
  if (dropped_ > 0) {
    tell(fmt::format("warning: only the last {} samples of the host fit; {} earlier ones were dropped",
                     format_count(std::ssize(rows_)), format_count(dropped_)));
  }
  const std::string stamp = time_stamp(std::time(nullptr));
  std::vector<std::string> names;
  for (const recorder::HostKind kind : plan_.host_kinds) {
    profiler::Table table{rows_.size()};
    table.columns.push_back({"Timestamp(us)", profiler::ColumnType::integer, [this](size_t row) {
                               return profiler::Timestamp{rows_[row].monotonic_ns + unix_offset_ns_};
                             }});
    for (size_t index = 0; index < kHostSeries.size(); ++index) {
      const recorder::HostSeries& series = kHostSeries[index];
      if (series.kind != kind) continue;
      table.columns.push_back(
          {fmt::format("{}({})", series.name, series.unit), profiler::ColumnType::real,
           [this, index](size_t row) { return cell_of(rows_[row].values[index], kHostSeries[index].unit); }});
    }
    names.push_back(
        fmt::format("host_{}_usage_{}.csv", recorder::kHostKindNames[static_cast<size_t>(kind)], stamp));
    profiler::write_csv(table, folder / names.back());
  }
  return names;
}

}  // namespace glassine::cli
