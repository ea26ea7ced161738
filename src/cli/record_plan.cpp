#include "cli/record_plan.h"

#include <algorithm>
#include <cstdlib>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/text.h"

namespace glassine::cli {
namespace {

using Given = std::optional<std::string>;

[[noreturn]] void refuse(std::string_view flag, std::string_view got, std::string_view wanted) {
  fail(ErrorKind::value, fmt::format("{}: got '{}', wanted {}", flag, got, wanted));
}

// Quotes and backslashes work as in a shell. Nothing is expanded, so what only a shell could do is refused.
std::vector<std::string> split_command(std::string_view text) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const auto is_in = [](char one, std::string_view set) { return set.find(one) != std::string_view::npos; };
    if (quote == 0 && is_in(c, " \t\n")) {
      is_in_word = false;
      continue;
    }
    if (quote == 0 && is_in(c, "|&;<>$`"))
      refuse("--application", text, "a program and its arguments; for a shell's syntax, use sh -c '...'");
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    if (c == '\\' && at + 1 < text.size() &&
        (quote == 0 || (quote == '"' && is_in(text[at + 1], "\"\\$`")))) {
      words.back() += text[++at];
    } else if (quote == 0 ? is_in(c, "'\"") : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != 0 || words.empty())
    refuse("--application", text, "a program and its arguments, with every quote closed");
  return words;
}

std::filesystem::path output_folder(const Given& output) {
  if (output) return output->empty() ? "." : *output;
  const char* work = std::getenv("ASCEND_WORK_PATH");
  return work != nullptr && *work != '\0' ? std::filesystem::path(work) / "profiling_data" : ".";
}

std::optional<int64_t> nanoseconds(std::string_view flag, const Given& text, int64_t least_ns) {
  constexpr int64_t kMostNs = int64_t{1'000'000'000} * 1'000'000'000;
  if (!text) return std::nullopt;
  const std::optional<int64_t> ns = parse_scaled(*text, 9);
  if (!ns || *ns < least_ns || *ns > kMostNs)
    refuse(flag, *text, fmt::format("seconds {} 0, such as 30 or 0.5", least_ns == 0 ? "from" : "above"));
  return ns;
}

std::optional<int64_t> storage_bytes(const Given& text) {
  if (!text) return std::nullopt;
  const std::string lower = lower_case(*text);
  const int shift = lower.ends_with("mb") ? 20 : lower.ends_with("gb") ? 30 : 0;
  const std::optional<int64_t> count =
      shift == 0 ? std::nullopt : parse_integer(trim(std::string_view(lower).substr(0, lower.size() - 2)));
  if (!count || *count < 1 || *count > UINT32_MAX)
    refuse("--storage-limit", *text, "a whole number of MB or GB, such as 200MB");
  return *count << shift;
}

std::vector<recorder::HostKind> host_kinds(const Given& text) {
  std::vector<recorder::HostKind> kinds;
  if (!text) return kinds;
  for (const std::string_view name : split(*text, ',')) {
    const std::optional<recorder::HostKind> kind = recorder::parse_host_kind(trim(name));
    if (!kind) refuse("--host-sys", *text, "any of cpu, mem, disk, network and osrt, with commas between");
    if (std::ranges::count(kinds, *kind) == 0) kinds.push_back(*kind);
  }
  return kinds;
}

profiler::ExportTypes export_types(const Given& text) {
  profiler::ExportTypes types{.text = !text};
  if (!text) return types;
  for (const std::string_view name : split(*text, ',')) {
    if (!is_any_of(trim(name), {"text", "db"})) refuse("--type", *text, "text, db or text,db");
    (trim(name) == "db" ? types.database : types.text) = true;
  }
  return types;
}

std::string step_lines(const Given& text) {
  if (!text) return "";
  const std::vector<std::string_view> ends = split(*text, '-');
  const bool is_open = trim(ends.back()).empty();
  const std::optional<int64_t> first = parse_integer(trim(ends.front())),
                               last = is_open ? INT64_MAX : parse_integer(trim(ends.back()));
  if (ends.size() > 2 || !first || !last || *last < *first)
    refuse("--steps", *text, "one step or one range, counted from 0, such as 5, 5-7 or 5-");
  return fmt::format("first_step={}\n", *first) + (is_open ? "" : fmt::format("last_step={}\n", *last));
}

// Also "Level1" and "l1", as the vendors spell it.
std::string level_line(const Given& text) {
  if (!text) return "";
  const std::string lower = lower_case(*text);
  const std::string level = lower.substr(lower.starts_with("level") ? 5 : lower.starts_with('l') ? 1 : 0);
  if (!is_any_of(level, {"none", "0", "1", "2"})) refuse("--level", *text, "none, 0, 1 or 2");
  return fmt::format("level={}\n", level);
}

std::string marker_lines(const RecordOptions& options) {
  const std::string markers = options.markers.value_or("on");
  if (!is_any_of(markers, {"on", "off"})) refuse("--msproftx", markers, "on or off");
  const Given& domains = options.include_domains ? options.include_domains : options.exclude_domains;
  if (!domains) return markers == "on" ? "" : "mstx=0\n";

  const std::string_view verb = options.include_domains ? "include" : "exclude";
  const std::string flag = fmt::format("--mstx-domain-{}", verb);
  if (options.include_domains && options.exclude_domains)
    fail(ErrorKind::value, "give --mstx-domain-include or --mstx-domain-exclude, not both");
  if (markers == "off") fail(ErrorKind::value, flag + " chooses among markers; leave out --msproftx=off");
  std::string lines;
  for (const std::string_view domain : split(*domains, ',')) {
    if (trim(domain).empty() || contains(domain, "\n"))
      refuse(flag, *domains, "domains' names on one line, with commas between");
    lines += fmt::format("{}_domain={}\n", verb, trim(domain));
  }
  return lines;
}

}  // namespace

std::string RecordPlan::capture_options(int64_t start_ns) const {
  const int64_t begin_ns = start_ns + delay_ns.value_or(0);
  return lines + (begin_ns > start_ns ? fmt::format("begin_ns={}\n", begin_ns) : "") +
         (duration_ns ? fmt::format("end_ns={}\n", begin_ns + *duration_ns) : "");
}

RecordPlan plan_recording(const RecordOptions& options) {
  if (options.application && !options.command.empty()) {
    fail(ErrorKind::value,
         fmt::format("both --application and '{}' name a program; put all of its words in one of them",
                     options.command.front()));
  }
  RecordPlan plan{.command = options.application ? split_command(*options.application) : options.command,
                  .output = output_folder(options.output),
                  .types = export_types(options.types),
                  .host_kinds = host_kinds(options.host_kinds),
                  .delay_ns = nanoseconds("--delay", options.delay, 0),
                  .duration_ns = nanoseconds("--duration", options.duration, 1),
                  .keep_last_ns = nanoseconds("--keep-last", options.keep_last, 1),
                  .storage_limit = storage_bytes(options.storage_limit),
                  .lines = step_lines(options.steps) + level_line(options.level) + marker_lines(options)};
  if (level_line(options.level) == "level=none\n" && (options.record_shapes || options.with_stack))
    fail(ErrorKind::value, "--level=none records no operators, so they get no shapes or stacks; raise it");
  if (options.record_shapes) plan.lines += "record_shapes=1\n";
  if (options.with_stack) plan.lines += "with_stack=1\n";
  if (options.profile_memory) plan.lines += "profile_memory=1\n";
  if (plan.storage_limit) plan.lines += fmt::format("storage_limit={}\n", *plan.storage_limit);
  if (plan.keep_last_ns) plan.lines += fmt::format("keep_last_ns={}\n", *plan.keep_last_ns);
  return plan;
}

}  // namespace glassine::cli
