// A view of an analysis under the headers of some file, which any writer of tables can render.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <variant>
#include <vector>

namespace glassine::profiler {

struct Empty {};
struct NotApplicable {};
struct Duration {
  int64_t ns;
};
struct Timestamp {
  int64_t unix_ns;
};
using Cell = std::variant<Empty, NotApplicable, int64_t, double, Duration, Timestamp, std::string_view>;

// Cells are made on demand, so a table of millions of rows takes no memory of its own.
struct Column {
  std::string_view header;
  std::function<Cell(size_t row)> cell;
};

struct Table {
  size_t rows = 0;
  std::vector<Column> columns;
};

}  // namespace glassine::profiler
