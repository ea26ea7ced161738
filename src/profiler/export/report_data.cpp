#include "profiler/export/report_data.h"

#include <fmt/core.h>

#include <set>

#include "base/permissions.h"
#include "base/text.h"
#include "profiler/analysis/kernel_names.h"
#include "profiler/diagnosis/operator_kinds.h"
#include "profiler/diagnosis/rules.h"
#include "profiler/diagnosis/statistics.h"
#include "profiler/export/diagnosis_formats.h"

namespace glassine::profiler {
namespace {

// These, and the timelines' own bounds, keep any report under 10 MB.
constexpr size_t kMostColumns = 240, kMostCells = 60'000, kMostHeatRows = 1'024, kMostRanksListed = 2'048;
constexpr size_t kMostKernels = 1'500, kMostRows = 1'000, kMostFlamePaths = 2'500, kLongestName = 300;

class ReportData {
 public:
  ReportData(const Diagnosis& diagnosis, TextBuffer& out)
      : diagnosis_(diagnosis), ranks_(diagnosis.ranks), json_(out) {}

  void write(std::string_view path, const std::vector<Warning>& warnings) {
    json_.object([&] {
      write_run(path);
      json_.key("causes").objects(
          kCauseNames, [&](CauseName name) { json_.member("key", name.key).member("words", name.words); });
      json_.key("findings").objects(diagnosis_.findings, [&](const Finding& finding) {
        write_finding(finding, json_);
        json_.member("rank_text", shorten(ranks_text(finding.ranks), 60));
      });
      json_.key("notes").values(diagnosis_.notes);
      json_.key("warnings").objects(warnings, [&](const Warning& warning) {
        json_.member("code", warning.code)
            .member("is_loss", warning.severity == Severity::loss)
            .member("message", warning.message());
      });
      write_path();
      write_steps();
      write_timelines();
      write_flame();
      write_tables();
      write_memory();
      write_communication();
      json_.key("left_out").values(left_out_);
    });
  }

 private:
  template <class Item, class Weight>
  void limit(std::vector<Item>& items, size_t most, std::string_view what, Weight weight) {
    if (items.size() > most)
      left_out_.push_back(fmt::format("Of {} {}, only the {} costliest are listed.",
                                      format_count(std::ssize(items)), what,
                                      format_count(static_cast<int64_t>(most))));
    keep_largest(items, most, weight);
  }

  template <class Map>
  static auto entries_of(const Map& map) {
    std::vector<const typename Map::value_type*> entries;
    entries.reserve(map.size());
    for (const auto& entry : map) entries.push_back(&entry);
    return entries;
  }

  void write_times(const CauseTimes& times) {
    json_.array([&] {
      for (const double part_ns : times.ns) json_.value(whole(part_ns));
    });
  }

  void write_run(std::string_view path) {
    const RankDigest& first = ranks_.front();
    int64_t steps = 0, steady_steps = 0;
    for (const RankDigest& rank : ranks_) {
      steps = std::max<int64_t>(steps, std::ssize(rank.steps));
      steady_steps += rank.steady_steps();
    }
    json_.member("path", path)
        .member("quoted_path", shell_quoted(std::string(path)))
        .member("producer", first.origin.producer);
    json_.member("command", shorten(first.origin.command, kLongestName))
        .member("device", first.has_device ? first.device_name : "CPU");
    json_.member("rank_count", ranks_.size())
        .member("has_steps", first.has_steps)
        .member("step_count", steps)
        .member("rank_steps", steady_steps);
    json_.member("step_ns", whole(diagnosis_.mean_step_ns())).member("utilisation", diagnosis_.utilisation());
  }

  void write_path() {
    json_.key("path_ns");
    write_times(diagnosis_.mean(&StepCauses::path));
    json_.key("idle_ns");
    write_times(diagnosis_.mean(&StepCauses::idle));
    auto parts = entries_of(diagnosis_.parts);
    limit(parts, kMostRows, "names on the critical path",
          [](const auto* part) { return part->second.steady_ns; });
    json_.key("parts").objects(parts, [&](const auto* part) {
      const auto& [cause, name, op] = part->first;
      json_.member("cause", static_cast<int>(cause))
          .member("name", short_name(name, 96))
          .member("op", op == name ? "" : short_name(op, 60));
      json_.member("ns", whole(part->second.steady_ns / static_cast<double>(ranks_.size())));
    });
  }

  // A column stands for one step or several in a row, and a row of the heat map likewise for ranks.
  void write_steps() {
    std::set<int64_t> known;
    for (const RankDigest& rank : ranks_) {
      for (const StepCauses& step : rank.steps) known.insert(step.number);
    }
    const std::vector<int64_t> numbers(known.begin(), known.end());
    const size_t rows = std::min(ranks_.size(), kMostHeatRows),
                 columns = std::min({numbers.size(), kMostColumns, kMostCells / rows});
    if (columns < numbers.size())
      left_out_.push_back(fmt::format("The charts of steps show {} steps as {} means.",
                                      format_count(std::ssize(numbers)), columns));
    if (rows < ranks_.size())
      left_out_.emplace_back("Each row of the heat map is the mean of several ranks.");
    struct Column {
      Extent steps;
      CauseTimes path, idle;
      double count = 0;
    };
    struct Cell {
      double step_ns = 0, own_ns = 0, wait_ns = 0, count = 0;
    };
    std::vector<Column> sums(columns);
    std::vector<Cell> cells(rows * columns);
    std::vector<int32_t> row_ranks(rows, INT32_MAX);
    for (size_t index = 0; index < ranks_.size(); ++index) {
      const size_t row = index * rows / ranks_.size();
      row_ranks[row] = std::min(row_ranks[row], ranks_[index].rank);
      for (size_t place = 0; place < ranks_[index].steps.size(); ++place) {
        const StepCauses& step = ranks_[index].steps[place];
        const size_t column =
            (std::ranges::lower_bound(numbers, step.number) - numbers.begin()) * columns / numbers.size();
        sums[column].steps.include(step.number, step.number);
        sums[column].path.add(step.path);
        sums[column].idle.add(step.idle);
        ++sums[column].count;
        Cell& cell = cells[row * columns + column];
        cell.step_ns += step.path.total();
        cell.own_ns += step.path.total() - step.path[Cause::communication];
        cell.wait_ns += diagnosis_.cluster.ranks[index].step_wait_ns[place];
        ++cell.count;
      }
    }
    json_.member("warm_up", ranks_.front().warm_up > 0);
    json_.key("steps").objects(sums, [&](const Column& column) {
      json_.member("first", column.steps.start_ns).member("last", column.steps.end_ns);
      for (const auto& [key, sum] :
           {std::pair("path_ns", &column.path), std::pair("idle_ns", &column.idle)}) {
        CauseTimes mean;
        mean.add(*sum, 1 / column.count);
        json_.key(key);
        write_times(mean);
      }
    });
    json_.key("heat").object([&] {
      json_.key("ranks").values(row_ranks);
      for (const auto& [key, figure] :
           {std::pair("step_us", &Cell::step_ns), std::pair("own_us", &Cell::own_ns),
            std::pair("wait_us", &Cell::wait_ns)}) {
        json_.key(key).array([&, time = figure] {
          for (const Cell& cell : cells)
            json_.value(cell.count == 0 ? kUnknown : whole(cell.*time / cell.count / 1000));
        });
      }
    });
  }

  void write_timelines() {
    constexpr size_t kMostNameBytes = 1'500'000;
    Strings names;
    std::vector<int32_t> shown;
    json_.key("timelines").array([&] {
      for (const RankDigest& rank : ranks_) {
        if (!rank.timelines.empty()) shown.push_back(rank.rank);
        for (const Timeline& timeline : rank.timelines) {
          std::vector<StringId> ids;
          ids.reserve(timeline.names.size());
          for (const std::string& name : timeline.names)
            ids.push_back(names.bytes() < kMostNameBytes ? names.intern(name) : StringId::empty);
          json_.object([&] { write_timeline(timeline, ids); });
        }
      }
    });
    json_.key("names").array([&] {
      for (size_t id = 0; id < names.size(); ++id) json_.value(names[static_cast<StringId>(id)]);
    });
    if (!shown.empty() && shown.size() < ranks_.size())
      left_out_.push_back(fmt::format("Only ranks {} have a timeline.", ranks_text(shown)));
    if (!shown.empty() && ranks_.front().timelines.size() < ranks_.front().steps.size())
      left_out_.emplace_back("Only some steps have a timeline, among them the median and the slowest.");
    if (!shown.empty())
      left_out_.emplace_back(
          "Timelines have no Python frames, counters or arguments, and no short spans where a step has very "
          "many.");
  }

  // Five numbers a bar: its start from the bar before, its duration, its name, its lane, and its depth and
  // style.
  void write_timeline(const Timeline& timeline, const std::vector<StringId>& names) {
    json_.member("rank", timeline.rank)
        .member("step", timeline.step)
        .member("duration_ns", timeline.duration_ns)
        .member("left_out", timeline.left_out);
    json_.key("lanes").values(timeline.lanes).key("bars").array([&] {
      int64_t last_ns = 0;
      for (const Timeline::Bar& bar : timeline.bars) {
        json_.value(bar.start_ns - std::exchange(last_ns, bar.start_ns))
            .value(bar.duration_ns)
            .value(static_cast<uint32_t>(names[bar.name]));
        json_.value(bar.lane).value(bar.depth * kCauseCount + bar.style);
      }
    });
  }

  void write_flame() {
    auto paths = entries_of(diagnosis_.flame);
    limit(paths, kMostFlamePaths, "paths of the flame graph", [](const auto* path) { return path->second; });
    Strings names;
    json_.key("flame").objects(paths, [&](const auto* path) {
      std::vector<std::string_view> parts = split(path->first, kFlameSeparator);
      parts.pop_back();
      json_.member("ns", whole(path->second)).key("path").array([&] {
        for (const std::string_view part : parts) json_.value(static_cast<uint32_t>(names.intern(part)));
      });
    });
    json_.key("flame_names").array([&] {
      for (size_t id = 0; id < names.size(); ++id) json_.value(names[static_cast<StringId>(id)]);
    });
  }

  void write_tables() {
    auto kernels = entries_of(diagnosis_.kernels);
    double total_ns = 0;
    for (const auto* kernel : kernels) total_ns += static_cast<double>(kernel->second.durations.total_ns);
    limit(kernels, kMostKernels, "kernels",
          [](const auto* kernel) { return kernel->second.durations.total_ns; });
    json_.member("kernel_ns", whole(total_ns)).key("kernels").objects(kernels, [&](const auto* kernel) {
      const Durations& time = kernel->second.durations;
      json_.member("name", short_name(kernel->first, 96))
          .member("whole_name", shorten(kernel->first, kLongestName))
          .member("kind", name_of(kernel->second.kind));
      json_.member("calls", time.count)
          .member("total_ns", time.total_ns)
          .member("min_ns", time.min_ns)
          .member("max_ns", time.max_ns);
    });
    auto operators = entries_of(diagnosis_.operators_ns);
    limit(operators, kMostRows, "operators", [](const auto* op) { return op->second; });
    json_.key("operators").objects(operators, [&](const auto* op) {
      json_.member("name", short_name(op->first, 96))
          .member("kind", family_of(op->first))
          .member("total_ns", whole(op->second));
    });
    auto rows = entries_of(diagnosis_.roofline);
    limit(rows, kMostRows, "operators and shapes", [](const auto* row) { return row->second.time_ns; });
    json_.key("roofline").objects(rows, [&](const auto* entry) {
      const RooflineRow& row = entry->second;
      json_.member("op", short_name(row.op, 72))
          .member("shapes", shorten(row.shapes, 100))
          .member("dtype", row.dtype)
          .member("calls", row.calls);
      json_.member("total_ns", whole(row.time_ns))
          .member("flops", row.flops)
          .member("bytes", row.bytes)
          .member("share", row.limit_ns > 0 ? row.share() : NAN);
      json_.member("bound", row.limit_ns <= 0 ? "" : row.is_memory_bound ? "memory" : "compute");
    });
    const DevicePeaks& peaks = ranks_.front().peaks;
    json_.key("peaks").object([&] {
      json_.member("float64", peaks.float64)
          .member("float32", peaks.float32)
          .member("float16", peaks.float16)
          .member("bytes_per_s", peaks.bytes_per_s);
    });
  }

  void write_memory() {
    const auto& [rank, curve, holders] = diagnosis_.memory;
    json_.key("memory").object([&, &curve = curve, &holders = holders, rank = rank] {
      json_.member("rank", rank).member("device", curve.device).member("has_totals", curve.has_totals);
      json_.key("points").objects(curve.points, [&](const MemoryPoint& point) {
        json_.member("ns", point.time_ns - curve.points.front().time_ns)
            .member("allocated", point.allocated)
            .member("reserved", point.reserved);
      });
      json_.key("holders").objects(holders, [&](const MemoryHolder& holder) {
        json_.member("op", short_name(holder.op, 96))
            .member("source", shorten(holder.source, kLongestName))
            .member("bytes", holder.bytes)
            .member("blocks", holder.blocks);
      });
    });
  }

  void write_communication() {
    const Cluster& cluster = diagnosis_.cluster;
    std::vector<CollectiveRow> rows = cluster.collectives;
    limit(rows, kMostRows, "kinds of collective",
          [](const CollectiveRow& row) { return (row.transfer_ns + row.wait_ns) * row.calls_per_step; });
    json_.key("collectives").objects(rows, [&](const CollectiveRow& row) {
      write_collective_row(row, json_);
    });
    std::vector<LinkRow> links = cluster.links;
    limit(links, kMostRows, "links", [](const LinkRow& link) { return link.traffic.time_ns; });
    json_.key("links").objects(links, [&](const LinkRow& link) {
      json_.member("group", link.group)
          .member("transport", link.transport)
          .member("source", link.source)
          .member("target", link.target);
      json_.member("has_ranks", link.has_ranks)
          .member("bytes", link.traffic.bytes)
          .member("gb_per_s", link.traffic.gigabytes_per_second());
    });
    std::vector<size_t> listed;
    for (size_t index = 0; index < ranks_.size() && ranks_.size() > 1; ++index) listed.push_back(index);
    limit(listed, kMostRanksListed, "ranks",
          [&](size_t index) { return std::pair(cluster.ranks[index].holding_ns, -ranks_[index].rank); });
    json_.key("ranks").objects(listed, [&](size_t index) {
      const RankDigest& rank = ranks_[index];
      json_.member("step_ns", whole(rank.step_ns()));
      write_cluster_member(rank, cluster.ranks[index], cluster, json_);
    });
  }

  const Diagnosis& diagnosis_;
  const std::vector<RankDigest>& ranks_;
  JsonWriter json_;
  std::vector<std::string> left_out_;
};

}  // namespace

void write_report_data(const Diagnosis& diagnosis, std::string_view path,
                       const std::vector<Warning>& warnings, TextBuffer& out) {
  ReportData(diagnosis, out).write(path, warnings);
}

}  // namespace glassine::profiler
