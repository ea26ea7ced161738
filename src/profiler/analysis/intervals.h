// Sets of moments, for figures in which time that overlaps must count once.
#pragma once

#include <cstdint>
#include <vector>

namespace glassine::profiler {

class IntervalUnion {
 public:
  // Adds [start_ns, end_ns). Calls come in order of `start_ns`, as the spans of a trace do.
  void add(int64_t start_ns, int64_t end_ns);

  int64_t total_ns() const { return pieces_.empty() ? 0 : pieces_.back().total_through_end_ns; }
  int64_t total_within(int64_t start_ns, int64_t end_ns) const;
  int64_t total_shared_with(const IntervalUnion& other) const;

 private:
  struct Piece {
    int64_t start_ns, end_ns, total_through_end_ns;
  };

  int64_t total_before(int64_t time_ns) const;

  std::vector<Piece> pieces_;  // Disjoint and in order.
};

}  // namespace glassine::profiler
