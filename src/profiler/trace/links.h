// Turns what importers know about single events into links between spans.
#pragma once

#include <utility>

#include "profiler/trace/trace.h"
#include "profiler/trace/warnings.h"

namespace glassine::profiler {

enum class LinkKind : uint8_t {
  launch,    // From an API call to a device task.
  op,        // From an operator to a device task.
  backward,  // From a forward operator to its backward operator.
};

// One end of a link that a file gives as a moment on a track.
struct LinkEnd {
  int64_t time_ns;
  uint64_t id;
  uint32_t track;
  uint16_t reading;  // Ids are unique only within one reading of files.
  LinkKind kind;
  bool is_source;
};

// A span and a number that it shares with others.
struct Keyed {
  int64_t key;
  Row span;
};

// Rows are those before the trace is sorted.
struct PendingLinks {
  FlatVector<Link> launches, operators, backwards;
  FlatVector<LinkEnd> ends;
  // A list for each reading. A device task was launched by the API call that has its key.
  std::vector<FlatVector<Keyed>> correlations;
  // Autograd's sequence numbers. They are used where no flow leads to a backward operator.
  FlatVector<Keyed> forward_sequences, backward_sequences;
  // A device lane holds one range for each operator, so the ranges inside others repeat their time.
  bool nested_kernels_repeat = false;
  // Spans were recorded as they ended, so of two with the same times the later is around the earlier.
  bool later_is_outer = false;
};

// Sorts the spans, nests them and fills their links. Operators keep the kind that their importer gave them
// only if no device was traced, and only the outermost.
void link_spans(Trace& trace, PendingLinks links, Warnings& warnings, int threads = 1);

// Finds the innermost span at moments that come in order of time. Frames and instants are passed over.
class SpanFinder {
 public:
  explicit SpanFinder(const Trace& trace) : spans_(trace.spans), open_(trace.tracks.size(), kNoRow) {}

  Row at(uint32_t track, int64_t time_ns);

 private:
  const Spans& spans_;
  std::vector<Row> open_;
  Row next_ = 0;
};

}  // namespace glassine::profiler
