// SQLite's texts, for which it gives null when it runs out of memory.
#pragma once

#include <sqlite3.h>

#include <new>
#include <string_view>

namespace glassine::profiler {

inline std::string_view column_name(sqlite3_stmt* statement, int column) {
  const char* name = sqlite3_column_name(statement, column);
  if (name == nullptr) throw std::bad_alloc();
  return name;
}

// Valid until the statement's next step.
inline std::string_view column_text(sqlite3_stmt* statement, int column) {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
  if (text == nullptr && sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM)
    throw std::bad_alloc();
  return {text, static_cast<size_t>(sqlite3_column_bytes(statement, column))};
}

}  // namespace glassine::profiler
