#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "profiler/export/summary_formats.h"

namespace glassine::profiler {
namespace {

constexpr size_t kColumns = 80, kLabelColumns = 9, kFigureColumns = 11;
constexpr size_t kKernelsShown = 10, kHostRowsShown = 5;

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string fact(std::string_view label, std::string_view text) {
  return fmt::format("{:<{}}{}\n", label, kLabelColumns, text);
}

// A name and four figures.
std::string table_row(std::string_view name, const std::array<std::string, 4>& figures) {
  constexpr size_t kNameColumns = kColumns - 4 * kFigureColumns;
  std::string line = shorten(name, kNameColumns);
  line.append(kNameColumns - display_width(line), ' ');
  for (const std::string& figure : figures) line += fmt::format(" {:>{}}", figure, kFigureColumns - 1);
  return line + '\n';
}

std::string split_row(std::string_view name, const TimeSplit& split) {
  const auto share = [&](int64_t part_ns) {
    if (split.duration_ns == 0) return std::string("-");
    return percent(static_cast<double>(part_ns) / static_cast<double>(split.duration_ns));
  };
  return table_row(name, {format_duration(split.duration_ns), share(split.kernels_ns),
                          share(split.compile_ns), share(split.other_ns)});
}

std::string describe_steps(const StepTimes& times) {
  if (times.steps.empty()) return "none; an optimizer's call or end_step() ends one";
  return fmt::format("{}; median {}, mean {}", format_count(static_cast<int64_t>(times.steps.size())),
                     format_duration(times.median.split.duration_ns), format_duration(times.mean_ns));
}

std::string time_table(const StepTimes& times) {
  std::string text = '\n' + table_row("Where the time went", {"Time", "Kernels", "Compiling", "Other"});
  text += split_row("  Whole recording", times.whole);
  if (times.steps.empty()) return text;
  text += split_row("  All steps", times.all_steps);
  text += split_row("  Median step", times.median.split);
  return text + split_row(fmt::format("  Slowest step (step {})", times.slowest.number), times.slowest.split);
}

std::string more_rows(size_t rows, size_t shown) {
  return rows > shown ? fmt::format("  and {} more\n", format_count(static_cast<int64_t>(rows - shown))) : "";
}

std::string kernel_table(const std::vector<KernelTotal>& kernels) {
  if (kernels.empty()) return "\nNo kernel was recorded.\n";
  std::string text = '\n' + table_row("Kernels", {"Calls", "Total", "Mean", "Share"});
  for (size_t row = 0; row < std::min(kernels.size(), kKernelsShown); ++row) {
    const Durations& time = kernels[row].durations;
    text +=
        table_row("  " + kernels[row].name, {format_count(time.count), format_duration(time.total_ns),
                                             format_duration(time.mean_ns()), percent(kernels[row].share)});
  }
  return text + more_rows(kernels.size(), kKernelsShown);
}

std::string host_table(const std::vector<HostWork>& host) {
  if (host.empty()) return "";
  std::string text = '\n' + table_row("Host work", {"Calls", "Total", "Mean", "Self"});
  for (size_t row = 0; row < std::min(host.size(), kHostRowsShown); ++row) {
    const HostWork& work = host[row];
    text += table_row(fmt::format("  {} {}", work.category, work.name),
                      {format_count(work.durations.count), format_duration(work.durations.total_ns),
                       format_duration(work.durations.mean_ns()), format_duration(work.self_ns)});
  }
  return text + more_rows(host.size(), kHostRowsShown);
}

// The warnings themselves go to standard error; this keeps a saved summary from looking whole.
std::string loss_notice(const std::vector<Warning>& warnings) {
  std::string text;
  for (const Warning& warning : warnings) {
    if (warning.severity != Severity::loss) continue;
    text += fact("Loss",
                 fmt::format("{} ({}): totals may be too low", warning.code, format_count(warning.count)));
  }
  return text;
}

}  // namespace

std::string summary_text(const Summary& summary) {
  std::string text = loss_notice(summary.warnings) + fact("Run", printable(summary.path));
  for (const RankSummary& rank : summary.ranks) {
    text += fact("Command", shorten(rank.command, kColumns - kLabelColumns));
    text += fact("Steps", describe_steps(rank.times));
    text += time_table(rank.times) + kernel_table(rank.kernels) + host_table(rank.host);
  }
  return text;
}

}  // namespace glassine::profiler
