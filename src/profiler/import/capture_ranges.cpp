#include "profiler/import/capture_ranges.h"

#include <map>
#include <tuple>

namespace glassine::profiler {
namespace {

// A range that crosses an earlier one of its thread cannot nest, so it only describes its time.
void set_crossing_apart(std::vector<Span>& ranges) {
  std::ranges::sort(ranges, {}, [](const Span& range) {
    return std::tuple(range.track, range.start_ns, -range.duration_ns, range.name);
  });
  std::map<uint32_t, std::vector<int64_t>> open_ends;
  for (Span& range : ranges) {
    if (range.role != Role::annotation) continue;
    std::vector<int64_t>& ends = open_ends[range.track];
    while (!ends.empty() && ends.back() <= range.start_ns) ends.pop_back();
    const int64_t end_ns = range.start_ns + range.duration_ns;
    if (!ends.empty() && ends.back() < end_ns) {
      range.role = Role::other;
    } else {
      ends.push_back(end_ns);
    }
  }
}

}  // namespace

int64_t MarkedRanges::add_spans(Spans& spans, int64_t first_ns, int64_t last_ns) {
  std::ranges::sort(halves_, {},
                    [](const Half& half) { return std::tuple(half.id, half.span.start_ns, !half.is_start); });
  std::vector<Span> ranges;
  int64_t unpaired = 0;
  for (size_t index = 0; index < halves_.size(); ++index) {
    const Half& half = halves_[index];
    Span range = half.span;
    int64_t end_ns = half.is_start ? std::max(last_ns, range.start_ns) : range.start_ns;
    if (half.is_start) range.role = Role::other;
    const bool is_paired = half.is_start && index + 1 < halves_.size() && halves_[index + 1].id == half.id &&
                           !halves_[index + 1].is_start;
    if (is_paired) {
      const Span& end = halves_[++index].span;
      end_ns = end.start_ns;
      if (end.track == range.track) range.role = Role::annotation;
    }
    if (end_ns < first_ns) continue;
    unpaired += is_paired ? 0 : 1;
    range.start_ns = std::max(range.start_ns, first_ns);
    range.duration_ns = end_ns - range.start_ns;
    ranges.push_back(range);
  }
  set_crossing_apart(ranges);
  for (const Span& range : ranges) spans.push_back(range);
  return unpaired;
}

}  // namespace glassine::profiler
