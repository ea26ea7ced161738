#include "profiler/export/query.h"

#include <sqlite3.h>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/text.h"
#include "profiler/import/sqlite/columns.h"

namespace glassine::profiler {
namespace {

int allow_only_reading(void* /*context*/, int action, const char* table, const char* /*column*/,
                       const char* /*database*/, const char* /*view*/) {
  if (action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_FUNCTION ||
      action == SQLITE_RECURSIVE)
    return SQLITE_OK;
  // SQLite asks this when it first declares a table-valued function such as json_each.
  return action == SQLITE_UPDATE && std::string_view(table) == "sqlite_master" ? SQLITE_IGNORE : SQLITE_DENY;
}

Cell cell_at(sqlite3_stmt* statement, int column) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL:
      return {};
    case SQLITE_INTEGER:
      return int64_t{sqlite3_column_int64(statement, column)};
    case SQLITE_FLOAT:
      return sqlite3_column_double(statement, column);
    default:
      return column_text(statement, column);
  }
}

std::string advice_on(std::string_view problem, const std::set<std::string, std::less<>>& words) {
  std::string advice = problem.starts_with("no such column") ? "\nText goes in single quotes." : "";
  for (const auto& [name, table] : empty_tables()) {
    if (problem.starts_with("no such table"))
      advice += fmt::format("{}{}", advice.empty() ? "\nThe tables are " : ", ", name);
    if (!problem.starts_with("no such column") || !words.contains(name)) continue;
    for (const Column& column : table.columns)
      advice += (&column == table.columns.data() ? fmt::format("\n{} has ", name) : ", ") + column.header;
  }
  return advice;
}

}  // namespace

Query::Query(std::string sql, std::function<void()> advance)
    : sql_(std::move(sql)),
      advance_(std::move(advance)),
      database_("", "the query's temporary database (TMPDIR chooses its folder)") {
  if (sql_.find('\0') != std::string::npos)
    fail(ErrorKind::value, "the SQL holds a zero byte, at which SQLite would stop reading; write char(0)");
  std::string text = lower_case(sql_);
  for (char& c : text) c = is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') ? c : ' ';
  for (const std::string_view word : split(text, ' ')) words_.emplace(word);
  // A star that a comma, FROM or a comment follows stands for every column; others multiply or count.
  for (size_t star = sql_.find('*'); star != std::string::npos; star = sql_.find('*', star + 1))
    needs_every_column_ |= starts_with_any(
        lower_case(trim(std::string_view(sql_).substr(star + 1)).substr(0, 4)), {",", "from", "--", "/*"});
  needs_every_column_ |= words_.contains("natural");

  for (const auto& [name, table] : empty_tables()) database_.create(name, table, true);
  // Otherwise a mistyped column in double quotes would be taken for text.
  sqlite3_db_config(database_.handle(), SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
  const SqliteWriter::Statement statement = prepare();
  for (int column = 0; column < sqlite3_column_count(statement.get()); ++column) {
    std::string header(column_name(statement.get(), column));
    while (std::ranges::find(headers_, header) != headers_.end()) header += '_';
    headers_.push_back(std::move(header));
  }
}

SqliteWriter::Statement Query::prepare() {
  sqlite3* handle = database_.handle();
  const auto next_statement = [&](const char*& rest) {
    sqlite3_stmt* prepared = nullptr;
    sqlite3_set_authorizer(handle, allow_only_reading, nullptr);
    const int status = sqlite3_prepare_v2(handle, rest, -1, &prepared, &rest);
    const std::string problem = sqlite3_errmsg(handle);
    sqlite3_set_authorizer(handle, nullptr, nullptr);
    SqliteWriter::Statement statement(prepared, sqlite3_finalize);
    if (status == SQLITE_AUTH ||
        (statement && (sqlite3_stmt_readonly(prepared) == 0 || sqlite3_column_count(prepared) == 0)))
      fail(ErrorKind::value, "a query can only read; write one SELECT statement");
    if (status != SQLITE_OK)
      fail(ErrorKind::value, fmt::format("the SQL is not valid: {}{}", problem, advice_on(problem, words_)));
    return statement;
  };
  const char* rest = sql_.c_str();
  SqliteWriter::Statement statement = next_statement(rest);
  if (!statement) fail(ErrorKind::value, "the SQL is empty; write one SELECT statement");
  while (*rest != '\0') {
    if (next_statement(rest))
      fail(ErrorKind::value, "the SQL holds several statements; write one SELECT statement");
  }
  return statement;
}

void Query::fill(std::string_view name, Table table) {
  // Every table keeps `rank` or `code`, so that it still has its rows.
  std::erase_if(table.columns, [this](const Column& column) {
    return !needs_every_column_ && !words_.contains(column.header) &&
           !is_any_of(column.header, {"id", "rank", "code"});
  });
  database_.insert(name, table, advance_);
}

void Query::add(RankTables& rank) {
  for (const NamedTable& entry : catalogue()) {
    if (words_.contains(entry.name)) fill(entry.name, entry.make(rank));
  }
}

void Query::run(const Warnings& warnings, const std::function<void(std::span<const Cell>)>& take_row) {
  fill(kWarningsTable, warnings_table(warnings));
  database_.commit();
  const SqliteWriter::Statement statement = prepare();
  const auto on_progress = [](void* context) {
    auto& query = *static_cast<Query*>(context);
    try {
      query.advance_();
    } catch (...) {
      query.interruption_ = std::current_exception();
    }
    return query.interruption_ ? 1 : 0;
  };
  constexpr int kInstructionsPerCall = 100'000;
  sqlite3_progress_handler(database_.handle(), kInstructionsPerCall, on_progress, this);
  std::vector<Cell> row(headers_.size());
  int status = SQLITE_OK;
  while ((status = sqlite3_step(statement.get())) == SQLITE_ROW) {
    for (size_t column = 0; column < row.size(); ++column)
      row[column] = cell_at(statement.get(), static_cast<int>(column));
    take_row(row);
  }
  if (interruption_) std::rethrow_exception(interruption_);
  if (status != SQLITE_DONE)
    fail(ErrorKind::value, fmt::format("the query failed: {}", sqlite3_errmsg(database_.handle())));
}

}  // namespace glassine::profiler
