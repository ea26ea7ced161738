// What the analyses that group spans and rank them by time have in common.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

namespace glassine::profiler {

struct Durations {
  int64_t count = 0, total_ns = 0, min_ns = INT64_MAX, max_ns = 0;

  void add(int64_t duration_ns) {
    ++count;
    total_ns += std::min(duration_ns, INT64_MAX - total_ns);
    min_ns = std::min(min_ns, duration_ns);
    max_ns = std::max(max_ns, duration_ns);
  }

  int64_t mean_ns() const {
    return count == 0 ? 0 : total_ns / count + (2 * (total_ns % count) >= count ? 1 : 0);
  }
};

// `Row` has a member `durations`. Ties keep the order of their keys.
template <class Key, class Row>
std::vector<Row> by_falling_total(std::map<Key, Row>&& groups) {
  std::multimap<int64_t, Row*> ranked;
  for (auto& [key, row] : groups) ranked.emplace(-row.durations.total_ns, &row);
  std::vector<Row> rows;
  rows.reserve(ranked.size());
  for (const auto& [total, row] : ranked) rows.push_back(std::move(*row));
  return rows;
}

}  // namespace glassine::profiler
