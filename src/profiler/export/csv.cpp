#include "profiler/export/csv.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "profiler/export/text_buffer.h"

namespace glassine::profiler {
namespace {

bool looks_like_formula(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos &&
         std::string_view("=+-@").find(text[first]) != std::string_view::npos;
}

struct CellWriter {
  TextBuffer& out;

  void operator()(Empty /*cell*/) const {}
  void operator()(NotApplicable /*cell*/) const { out.add("N/A"); }
  void operator()(int64_t value) const { out.add_integer(value); }
  void operator()(double value) const { out.add(fmt::format("{:.3f}", value)); }
  void operator()(Duration duration) const { out.add_microseconds(duration.ns); }
  // The vendors' trailing tab, which keeps a spreadsheet from rounding the 19 digits.
  void operator()(Timestamp time) const { out.add_microseconds(time.unix_ns).add("\t"); }

  void operator()(std::string_view text) const {
    const bool quoted =
        std::ranges::any_of(text, [](char c) { return c == ',' || c == '"' || c == '\n' || c == '\r'; });
    if (quoted) out.add("\"");
    if (looks_like_formula(text)) out.add("'");
    if (!quoted) {
      out.add(text);
      return;
    }
    for (size_t quote = text.find('"'); quote != std::string_view::npos; quote = text.find('"')) {
      out.add(text.substr(0, quote + 1)).add("\"");
      text.remove_prefix(quote + 1);
    }
    out.add(text).add("\"");
  }
};

}  // namespace

void write_csv(const Table& table, const std::string& path) {
  AtomicFile file(path);
  TextBuffer out;
  const CellWriter writer{out};
  const auto end_cell = [&](const Column& column) { out.add(&column == &table.columns.back() ? "\n" : ","); };
  for (const Column& column : table.columns) {
    writer(column.header);
    end_cell(column);
  }
  for (size_t row = 0; row < table.rows; ++row) {
    for (const Column& column : table.columns) {
      std::visit(writer, column.cell(row));
      end_cell(column);
    }
    out.spill(file);
  }
  out.commit(file);
}

}  // namespace glassine::profiler
