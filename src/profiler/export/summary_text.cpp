#include <fmt/core.h>

#include <span>

#include "base/text.h"
#include "profiler/analysis/kernel_names.h"
#include "profiler/export/diagnosis_formats.h"
#include "profiler/export/summary_formats.h"
#include "profiler/trace/number_set.h"

namespace glassine::profiler {
namespace {

constexpr size_t kColumns = 80, kLabelColumns = 9;
constexpr size_t kKernelsShown = 10, kHostRowsShown = 5, kRanksShown = 16;

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string percent_of(int64_t part, int64_t whole) {
  return whole == 0 ? "-" : percent(static_cast<double>(part) / static_cast<double>(whole));
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string fact(std::string_view label, std::string_view text) {
  return fmt::format("{:<{}}{}\n", label, kLabelColumns, shorten(text, kColumns - kLabelColumns));
}

// Names on the left, in the room that the figures leave.
class TextTable {
 public:
  explicit TextTable(std::vector<std::string> headers) : rows_{std::move(headers)} {}

  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }

  // `total` counts the rows, shown or not.
  std::string text(size_t total = 0) const {
    std::vector<size_t> widths(rows_.front().size());
    size_t name_width = kColumns;
    for (size_t column = 1; column < widths.size(); ++column) {
      for (const std::vector<std::string>& row : rows_)
        widths[column] = std::max(widths[column], row[column].size() + 2);
      name_width -= std::min(widths[column], name_width - kLabelColumns);
    }
    std::vector<std::string_view> names;
    names.reserve(rows_.size());
    for (const std::vector<std::string>& row : rows_) names.emplace_back(row[0]);
    const std::vector<std::string> short_names = distinct_short_names(names, name_width - 2);
    std::string text = "\n";
    for (const std::vector<std::string>& row : rows_) {
      const std::string name =
          &row == rows_.data() ? shorten(row[0], name_width) : "  " + short_names[&row - rows_.data()];
      text.append(name).append(name_width - display_width(name), ' ');
      for (size_t column = 1; column < widths.size(); ++column)
        text += fmt::format("{:>{}}", row[column], widths[column]);
      text += '\n';
    }
    const size_t shown = rows_.size() - 1;
    return total > shown
               ? text + fmt::format("  and {} more\n", format_count(static_cast<int64_t>(total - shown)))
               : text;
  }

 private:
  std::vector<std::vector<std::string>> rows_;
};

using NamedSplits = std::vector<std::pair<std::string, TimeSplit>>;

// Only the parts that took any time get a column.
std::string split_table(std::string_view title, const NamedSplits& rows, bool is_ours, size_t total = 0) {
  using Part = std::pair<const char*, int64_t TimeSplit::*>;
  std::vector<Part> parts{{is_ours ? "Kernels" : "Compute", &TimeSplit::compute_ns}};
  for (const Part& part : {Part{"Comm.", &TimeSplit::communication_ns}, Part{"Copies", &TimeSplit::copy_ns},
                           Part{"Compiling", &TimeSplit::compile_ns}}) {
    if (std::ranges::any_of(rows, [&](const auto& row) { return row.second.*part.second > 0; }))
      parts.push_back(part);
  }
  parts.emplace_back("Other", &TimeSplit::other_ns);
  std::vector<std::string> headers{std::string(title), "Time"};
  for (const Part& part : parts) headers.emplace_back(part.first);
  TextTable table(headers);
  for (const auto& [name, split] : rows) {
    std::vector<std::string> cells{name, format_duration(split.duration_ns)};
    for (const Part& part : parts) cells.push_back(percent_of(split.*part.second, split.duration_ns));
    table.add(cells);
  }
  return table.text(total);
}

std::string time_table(const RankSummary& rank, bool is_ours) {
  const StepSplits& times = rank.times;
  if (rank.devices.empty()) return "";
  NamedSplits rows{{"Whole recording", times.whole}};
  if (times.steps.size() > 1)
    rows.insert(rows.end(), {{"All steps", times.all_steps}, {"Median step", times.median.split}});
  if (!times.steps.empty())
    rows.emplace_back(fmt::format(fmt::runtime(times.steps.size() > 1 ? "Slowest step (step {})" : "Step {}"),
                                  times.slowest.number),
                      times.slowest.split);
  return split_table("Where the time went", rows, is_ours);
}

// Of many ranks, those that wait least for the others and those that wait most.
std::string rank_table(const std::vector<RankSummary>& ranks) {
  const bool has_steps =
      std::ranges::all_of(ranks, [](const RankSummary& rank) { return !rank.times.steps.empty(); });
  NamedSplits rows;
  for (const RankSummary& rank : ranks)
    rows.emplace_back(fmt::format("Rank {}", rank.rank),
                      has_steps ? rank.times.median.split : rank.times.whole);
  std::string title = has_steps ? "Each rank's median step" : "Each rank's recording";
  if (rows.size() > kRanksShown) {
    std::ranges::sort(rows, {}, [](const auto& row) {
      return std::tuple(row.second.communication_ns, row.first.size(), std::string_view(row.first));
    });
    rows.erase(rows.begin() + kRanksShown / 2, rows.end() - kRanksShown / 2);
    title = has_steps ? "Median steps with least and most comm." : "Ranks with least and most comm.";
  }
  return split_table(title, rows, false, ranks.size());
}

std::string device_table(const std::vector<DeviceTimes>& devices) {
  if (devices.size() == 1 && devices[0].communication_ns == 0) return "";
  TextTable table({"Devices", "Active", "Compute", "Comm.", "Overlap", "Idle"});
  for (const DeviceTimes& device : std::span(devices).first(std::min(devices.size(), kRanksShown))) {
    table.add({fmt::format("Device {}", device.id), format_duration(device.span_ns),
               format_duration(device.compute_ns), format_duration(device.communication_ns),
               format_duration(device.overlap_ns), format_duration(device.idle_ns)});
  }
  return devices.empty() ? "" : table.text(devices.size());
}

std::string kernel_table(const Summary& summary) {
  const std::vector<KernelTotal> kernels = summary.all_kernels();
  if (kernels.empty()) return "\nThe source lists no kernel.\n";
  NumberSet ranks;
  bool has_all = true;
  for (const RankSummary& rank : summary.ranks) {
    if (!rank.kernels.empty()) ranks.add(rank.rank, rank.rank);
    has_all &= !rank.kernels.empty();
  }
  TextTable table({summary.ranks.size() == 1 ? "Kernels"
                   : has_all                 ? "Kernels of all ranks"
                                             : fmt::format("Kernels of rank {} only", ranks.text()),
                   "Calls", "Total", "Mean", "Share"});
  for (const KernelTotal& kernel : std::span(kernels).first(std::min(kernels.size(), kKernelsShown))) {
    const Durations& time = kernel.durations;
    table.add({std::string(summary.strings[kernel.name]), format_count(time.count),
               format_duration(time.total_ns), format_duration(time.mean_ns()), percent(kernel.share)});
  }
  return table.text(kernels.size());
}

std::string host_table(const Summary& summary, bool is_ours) {
  const std::vector<OperatorTotal> host = summary.all_host_work();
  if (host.empty()) return "";
  TextTable table({"Host work", "Calls", "Total", "Mean", "Self"});
  for (const OperatorTotal& work : std::span(host).first(std::min(host.size(), kHostRowsShown))) {
    const std::string category = is_ours ? std::string(summary.strings[work.category]) + ' ' : "";
    table.add({category + std::string(summary.strings[work.name]), format_count(work.durations.count),
               format_duration(work.durations.total_ns), format_duration(work.durations.mean_ns()),
               format_duration(work.host_self_ns)});
  }
  return table.text();
}

std::string describe_source(const Summary& summary) {
  NumberSet ranks;
  int64_t events = 0;
  for (const RankSummary& rank : summary.ranks) {
    ranks.add(rank.rank, rank.rank);
    add_saturating(events, rank.events);
  }
  const Origin& origin = summary.origin;
  std::string text = fmt::format("{}, {}", origin.producer, counted(events, "event"));
  if (summary.ranks.size() > 1 || origin.rank)
    text += fmt::format(", rank{} {}", summary.ranks.size() > 1 ? "s" : "", shorten(ranks.text(), 24));
  return origin.world_size ? fmt::format("{} of {}", text, *origin.world_size) : text;
}

std::string describe_steps(const StepSplits& times, bool is_ours) {
  if (times.steps.empty())
    return is_ours ? "none; an optimizer's call or end_step() ends one" : "none are marked";
  return fmt::format("{}; median {}, mean {}", format_count(std::ssize(times.steps)),
                     format_duration(times.median.split.duration_ns), format_duration(times.mean_ns));
}

std::string facts(const Summary& summary, bool is_ours) {
  std::string text;
  // The warnings themselves go to standard error; this keeps a saved summary from looking whole.
  for (const Warning& warning : summary.warnings) {
    if (warning.severity == Severity::loss)
      text += fact("Loss",
                   fmt::format("{} ({}): totals may be too low", warning.code, format_count(warning.count)));
  }
  text += fmt::format("{:<{}}{}\n", "Run", kLabelColumns, printable(summary.path));
  text += is_ours ? fact("Command", summary.origin.command) : fact("Source", describe_source(summary));
  std::string devices;
  for (const std::string& name : summary.device_names) devices += (devices.empty() ? "" : ", ") + name;
  if (!devices.empty()) text += fact("Device", devices);
  const RankSummary& first = summary.ranks.front();
  text += fact("Steps", describe_steps(first.times, is_ours) +
                            (summary.ranks.size() > 1 ? fmt::format(" on rank {}", first.rank) : ""));
  const auto empty_steps =
      std::ranges::count(first.times.steps, 0, [](const StepSplit& step) { return step.split.compute_ns; });
  if (empty_steps > 0 && !first.devices.empty())
    text += fact("", fmt::format("the source has no computing in {} of them", format_count(empty_steps)));
  if (const Durations& loading = summary.data_loading; loading.count > 0)
    text += fact("Data", fmt::format("{} of {} on average", counted(loading.count, "load"),
                                     format_duration(loading.mean_ns())));
  if (const Summary::Peak& peak = summary.peak_memory; peak.bytes > 0) {
    text +=
        fact("Memory", fmt::format("at most {} allocated, on {}{}", format_bytes(peak.bytes), peak.device,
                                   summary.ranks.size() > 1 ? fmt::format(" of rank {}", peak.rank) : ""));
  }
  return text;
}

}  // namespace

std::string summary_text(const Summary& summary) {
  const bool is_ours = summary.origin.producer == kGlassine;
  const RankSummary& first = summary.ranks.front();
  const std::string times = summary.ranks.size() > 1
                                ? rank_table(summary.ranks)
                                : time_table(first, is_ours) + device_table(first.devices);
  return facts(summary, is_ours) + diagnosis_text(summary.diagnosis) + times + kernel_table(summary) +
         host_table(summary, is_ours);
}

}  // namespace glassine::profiler
