#include "profiler/profile.h"

#include <filesystem>

#include "base/fail.h"
#include "profiler/export/chrome_trace.h"
#include "profiler/export/compressed_file.h"
#include "profiler/export/json_writer.h"
#include "profiler/export/query.h"
#include "profiler/export/summary_formats.h"
#include "profiler/import/load_progress.h"

namespace glassine::profiler {
namespace {

// Throws an error that lists the choices.
template <class Items, class Name>
size_t index_of(const Items& items, Name name_of, std::string_view name, std::string_view argument) {
  std::string known;
  for (size_t index = 0; index < items.size(); ++index) {
    const std::string_view candidate = std::invoke(name_of, items[index]);
    if (candidate == name) return index;
    known.append(known.empty() ? "" : ", ").append(candidate);
  }
  fail({.op = "table", .arg = argument, .got = fmt::format("'{}'", name), .wanted = "one of " + known});
}

}  // namespace

Profile::Profile(Request request) : advance_(request.options.advance) {
  LoadProgress progress;
  progress.attach(request.options);
  try {
    Session session(std::move(request), warnings_);
    path_ = session.path();
    int64_t next_id = 0;
    session.for_each_rank([&](Trace& trace) {
      const Trace& kept = traces_.emplace_back(std::move(trace));
      ranks_.emplace_back(kept, std::exchange(next_id, next_id + kept.spans.size()));
    });
  } catch (const Error& error) {
    std::string message = error.what();
    for (const Warning& warning : warnings_.list())
      message += '\n' + warning.message();  // They may be the reason.
    fail(error.kind(), message);
  }
  progress.end(true);
}

std::vector<ColumnData> Profile::table(std::string_view name, const std::vector<std::string>& wanted) {
  const std::vector<std::pair<std::string_view, Table>> tables = empty_tables();
  const size_t number = index_of(tables, &std::pair<std::string_view, Table>::first, name, "name");
  const std::vector<Column>& schema = tables[number].second.columns;
  std::vector<size_t> chosen;
  std::vector<ColumnData> columns;
  for (size_t index = 0; index < (wanted.empty() ? schema.size() : wanted.size()); ++index) {
    const Column& column = schema[chosen.emplace_back(
        wanted.empty() ? index : index_of(schema, &Column::header, wanted[index], "columns"))];
    columns.emplace_back(column.header, column.type);
  }
  const auto append = [&](const Table& part) {
    for (size_t index = 0; index < columns.size(); ++index) {
      for (size_t row = 0; row < part.rows; ++row) {
        if (row % (1 << 16) == 0) advance_(0);
        columns[index].add(part.columns[chosen[index]].cell(row));
      }
    }
  };
  const std::scoped_lock lock(mutex_);
  if (name == kWarningsTable) {
    append(warnings_table(warnings_));
  } else {
    for (RankTables& rank : ranks_) append(catalogue()[number].make(rank));
  }
  return columns;
}

std::vector<ColumnData> Profile::query(const std::string& sql) {
  Query statement(sql, [this] { advance_(0); });
  const std::scoped_lock lock(mutex_);
  for (RankTables& rank : ranks_) statement.add(rank);
  std::vector<ColumnData> columns;
  for (const std::string& header : statement.headers()) columns.emplace_back(header, ColumnType::integer);
  statement.run(warnings_, [&](std::span<const Cell> row) {
    for (size_t column = 0; column < row.size(); ++column) columns[column].add(row[column]);
  });
  return columns;
}

std::string Profile::summary_json() const {
  Summary summary{.path = path_};
  for (const Trace& trace : traces_) summary.add(trace);
  summary.finish(warnings_);
  return text_of([&](TextBuffer& out) { write_summary_json(summary, out); });
}

std::vector<Average> Profile::averages(AverageKeys keys) const {
  Averages sums(keys);
  for (const Trace& trace : traces_) sums.add(trace);
  return sums.take();
}

void Profile::write_timeline(const std::string& file) const {
  std::vector<int32_t> ranks;
  int64_t origin_ns = INT64_MAX;
  for (const Trace& trace : traces_) {
    ranks.push_back(trace.rank());
    origin_ns = std::min(origin_ns, first_event_ns(trace));
    for (const std::string& input : trace.files) {
      if (std::error_code absent; std::filesystem::equivalent(file, input, absent))
        fail(ErrorKind::io,
             fmt::format("'{}' is an input, and would be overwritten; choose another file", file));
    }
  }
  CompressedFile target(file);
  TextBuffer out([&](std::string_view text) {
    target.write(text);
    advance_(0);
  });
  ChromeTraceWriter writer(out, origin_ns, ranks);
  for (const Trace& trace : traces_) writer.add(trace);
  writer.finish();
  out.flush();
  target.commit();
}

}  // namespace glassine::profiler
