#include "profiler/analysis/intervals.h"

#include <algorithm>

namespace glassine::profiler {

void IntervalUnion::add(int64_t start_ns, int64_t end_ns) {
  if (pieces_.empty() || start_ns > pieces_.back().end_ns) {
    pieces_.push_back({start_ns, end_ns, total_ns() + (end_ns - start_ns)});
  } else if (Piece& last = pieces_.back(); end_ns > last.end_ns) {
    last.total_through_end_ns += end_ns - last.end_ns;
    last.end_ns = end_ns;
  }
}

int64_t IntervalUnion::total_within(int64_t start_ns, int64_t end_ns) const {
  return total_before(end_ns) - total_before(start_ns);
}

int64_t IntervalUnion::total_shared_with(const IntervalUnion& other) const {
  int64_t shared_ns = 0;
  for (const Piece& piece : pieces_) shared_ns += other.total_within(piece.start_ns, piece.end_ns);
  return shared_ns;
}

int64_t IntervalUnion::total_before(int64_t time_ns) const {
  const auto piece = std::ranges::lower_bound(pieces_, time_ns, {}, &Piece::end_ns);
  if (piece == pieces_.end()) return total_ns();
  return piece->total_through_end_ns - (piece->end_ns - std::max(time_ns, piece->start_ns));
}

}  // namespace glassine::profiler
