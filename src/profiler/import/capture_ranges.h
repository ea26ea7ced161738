// Pairs the starts and ends of a process's marked ranges.
#pragma once

#include "profiler/trace/spans.h"

#include <vector>

namespace glassine::profiler {

class MarkedRanges {
 public:
  void add(const Span& instant, uint64_t id, bool is_start) { halves_.push_back({instant, id, is_start}); }

  // Adds what of them lies from `first_ns` on. A start without an end lasts until `last_ns`, and an end
  // without a start stays an instant. Returns how many were without.
  int64_t add_spans(Spans& spans, int64_t first_ns, int64_t last_ns);

 private:
  struct Half {
    Span span;
    uint64_t id;
    bool is_start;
  };

  std::vector<Half> halves_;
};

}  // namespace glassine::profiler
