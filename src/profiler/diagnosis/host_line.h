// What the host was doing at each moment, with all its threads folded into one line.
#pragma once

#include "profiler/diagnosis/cause.h"
#include "profiler/trace/trace.h"

namespace glassine::profiler {

// It lasts until the next one starts.
struct Stretch {
  int64_t start_ns;
  Row span;  // What to call it by, or kNoRow.
  Cause cause;
  uint8_t claim;  // Of threads that are busy at once, the one with the highest has the moment.
  bool waits;     // It cannot end before the device has caught up.

  bool is_same_work(const Stretch& other) const {
    return span == other.span && cause == other.cause && claim == other.claim;
  }
};

// Whether the span is a kernel that its own thread computes, as on a CPU.
inline bool runs_on_host(const Trace& trace, Row span) {
  return trace.spans.role[span] != Role::device || trace.origin.producer == kGlassine;
}

Cause cause_of_kernel(const Trace& trace, Row kernel);

struct Launching {
  std::vector<bool> tracks;   // Those that launch a device's work. Empty without a device.
  std::vector<bool> blocked;  // By span: launches that stood at a full queue.
};

// Starts with `extent`, and ends with a stretch that only marks its end.
FlatVector<Stretch> host_line(const Trace& trace, Extent extent, const Launching& launching);

}  // namespace glassine::profiler
