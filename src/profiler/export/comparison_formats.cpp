#include "profiler/export/comparison_formats.h"

#include <fmt/core.h>

#include "base/text.h"
#include "profiler/analysis/kernel_names.h"
#include "profiler/export/diagnosis_formats.h"

namespace glassine::profiler {
namespace {

using Difference = Comparison::Change;
using Cells = std::array<std::string, 4>;

struct ChangeTable {
  std::string_view title;
  std::vector<Cells> rows;
};

ChangeTable table_of(std::string_view title, std::vector<Difference> changes, size_t most,
                     size_t name_columns, std::string (*format)(int64_t)) {
  if (changes.size() > most) {
    Difference rest{
        fmt::format("{} more", format_count(std::ssize(changes) - static_cast<int64_t>(most) + 1))};
    for (; changes.size() >= most; changes.pop_back()) {
      rest.before += changes.back().before;
      rest.after += changes.back().after;
    }
    changes.push_back(rest);
  }
  std::vector<std::string_view> names;
  names.reserve(changes.size());
  for (const Difference& change : changes) names.emplace_back(change.name);
  const std::vector<std::string> short_names = distinct_short_names(names, name_columns);
  ChangeTable table{title};
  for (size_t index = 0; index < changes.size(); ++index) {
    const Difference& change = changes[index];
    table.rows.push_back(
        {change.cause == Cause::compute ? short_names[index] : shorten(change.name, name_columns),
         format(change.before), format(change.after),
         (change.delta() < 0 ? "-" : "+") + format(std::abs(change.delta()))});
  }
  return table;
}

std::vector<ChangeTable> tables_of(const Comparison& comparison, size_t name_columns) {
  std::vector<ChangeTable> tables{
      table_of("Critical path, per step", comparison.categories, 8, name_columns, format_duration),
      table_of("Largest changes", comparison.causes, 11, name_columns, format_duration),
      table_of("Memory at the peak", comparison.memory, 6, name_columns, format_bytes)};
  std::erase_if(tables, [](const ChangeTable& table) { return table.rows.empty(); });
  return tables;
}

std::string run_text(const Comparison::Run& run) {
  const size_t steps = run.steps_ns.size();
  std::string text = fmt::format(
      "{}{}{}, {} step{} of {} on average", run.producer, run.device.empty() ? "" : " on " + run.device,
      run.ranks > 1 ? fmt::format(", {} ranks", run.ranks) : "", format_count(static_cast<int64_t>(steps)),
      steps == 1 ? "" : "s", format_duration(whole(run.mean_ns)));
  return run.peak_bytes == kUnknown ? text
                                    : fmt::format("{}, at most {}", text, format_bytes(run.peak_bytes));
}

// Entities, unlike backslashes, hold in every dialect, and keep a name from becoming a link or a mention.
std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text))
    escaped += contains("\\`*_[]<>|&~#!@$:", {&c, 1}) ? fmt::format("&#{};", static_cast<int>(c))
                                                      : std::string(1, c);
  return escaped;
}

// Within a table, a code span needs only its bars escaped.
std::string markdown_code(std::string_view text) {
  std::string code = "`";
  for (const char c : text) code += c == '|' ? "\\|" : c == '`' || c == '\\' ? "'" : std::string(1, c);
  return code + '`';
}

void write_run(const Comparison::Run& run, JsonWriter& json) {
  json.member("path", run.path)
      .member("producer", run.producer)
      .member("device", run.device)
      .member("ranks", run.ranks);
  json.member("mean_step_ns", whole(run.mean_ns))
      .member("warm_up_steps", run.warm_up)
      .member("peak_bytes", run.peak_bytes);
  json.key("steps_ns").array([&] {
    for (const double step_ns : run.steps_ns) json.value(whole(step_ns));
  });
}

}  // namespace

std::string comparison_text(const Comparison& comparison) {
  constexpr size_t kLabelColumns = 9, kNameColumns = 45;
  std::string text =
      wrapped(fmt::format("Verdict  {}: {}", comparison.verdict, comparison.reason), kLabelColumns);
  for (const auto& [label, run] : {std::pair("BASE", &comparison.base), std::pair("NEW", &comparison.next)})
    text += fmt::format("{:<9}{}\n", label, printable(run->path)) +
            wrapped(std::string(kLabelColumns, ' ') + run_text(*run), kLabelColumns);
  if (!std::isnan(comparison.step_ratio)) text += fmt::format("Ratio    {:.3f}\n", comparison.step_ratio);
  for (const ChangeTable& table : tables_of(comparison, kNameColumns)) {
    text += fmt::format("\n{:<47}{:>11}{:>11}{:>11}\n", table.title, "BASE", "NEW", "Change");
    for (const Cells& row : table.rows)
      text += fmt::format("  {}{}{:>11}{:>11}{:>11}\n", row[0],
                          std::string(kNameColumns - std::min(display_width(row[0]), kNameColumns), ' '),
                          row[1], row[2], row[3]);
  }
  if (!comparison.notes.empty()) text += '\n';
  for (const std::string& note : comparison.notes) text += wrapped("Note: " + note, 6);
  return text;
}

std::string comparison_markdown(const Comparison& comparison) {
  constexpr size_t kNameColumns = 70;
  std::string text = fmt::format("### Glassine: {}\n\n{}\n\n", comparison.verdict, comparison.reason);
  for (const auto& [label, run] : {std::pair("BASE", &comparison.base), std::pair("NEW", &comparison.next)})
    text += fmt::format("- **{}** {}: {}\n", label, markdown_text(run->path), markdown_text(run_text(*run)));
  for (const ChangeTable& table : tables_of(comparison, kNameColumns)) {
    text += fmt::format("\n| {} | BASE | NEW | Change |\n|---|--:|--:|--:|\n", table.title);
    for (const Cells& row : table.rows)
      text += fmt::format("| {} | {} | {} | {} |\n", markdown_code(row[0]), row[1], row[2], row[3]);
  }
  for (const std::string& note : comparison.notes) text += fmt::format("\n{}\n", note);
  return text;
}

void write_comparison_json(const Comparison& comparison, TextBuffer& out) {
  JsonWriter json(out);
  const auto write_time = [&](const Difference& change) {
    json.member("name", change.name).member("delta_ns", change.delta()).member("cause", key_of(change.cause));
    json.member("base_ns", change.before).member("new_ns", change.after);
  };
  json.object([&] {
    json.member("format", 1)
        .member("verdict", comparison.verdict)
        .member("step_ratio", comparison.step_ratio)
        .member("reason", comparison.reason);
    json.member("steady_ratio", comparison.steady_ratio)
        .member("calm_ratio", comparison.calm_ratio)
        .member("lowest_ratio", comparison.lowest_ratio)
        .member("highest_ratio", comparison.highest_ratio);
    json.key("causes")
        .objects(comparison.causes, write_time)
        .key("categories")
        .objects(comparison.categories, write_time);
    json.key("memory").objects(comparison.memory, [&](const Difference& change) {
      json.member("name", change.name)
          .member("delta_bytes", change.delta())
          .member("base_bytes", change.before)
          .member("new_bytes", change.after);
    });
    json.key("base").object([&] { write_run(comparison.base, json); }).key("new").object([&] {
      write_run(comparison.next, json);
    });
    json.key("notes").values(comparison.notes);
  });
  out.add("\n");
}

}  // namespace glassine::profiler
