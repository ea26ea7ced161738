// The columns that every importer fills and every analysis reads. Times are nanoseconds since the Unix epoch.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profiler/trace/strings.h"

namespace glassine::profiler {

// A thread or stream. Its spans nest or follow one another.
struct Track {
  int64_t process_id = 0, thread_id = 0;
  int32_t device = 0;  // Where its kernels ran.
  StringId process_name{};
};

// All but `host` are kernels: work of a device.
enum class SpanKind : uint8_t { host, compute, communication, memory };

// What the launches of one kernel share.
struct KernelDetail {
  // Tensors are separated by ';' and sizes by ',': "64,784;128" and "float32;int64".
  struct Tensors {
    StringId shapes{}, dtypes{};
  };

  StringId core{};                // In Ascend's terms, such as "AI_CORE".
  std::optional<uint32_t> graph;  // The compiled graph that launches it.
  uint32_t blocks = 0;            // The pieces of it that run in parallel.
  Tensors inputs, outputs;
  std::optional<int64_t> flops, bytes;
};

struct Span {
  int64_t start_ns = 0, duration_ns = 0;
  StringId name{};
  StringId type{};  // A kernel's op type, or the category of host work.
  uint32_t track = 0;
  uint32_t detail = 0;  // Indexes `Trace::details`.
  SpanKind kind = SpanKind::host;
};

// One column for each field of Span.
struct Spans {
  std::vector<int64_t> start_ns, duration_ns;
  std::vector<StringId> name, type;
  std::vector<uint32_t> track, detail;
  std::vector<SpanKind> kind;

  size_t size() const { return start_ns.size(); }
  int64_t end_ns(size_t row) const { return start_ns[row] + duration_ns[row]; }
  bool is_kernel(size_t row) const { return kind[row] != SpanKind::host; }

  void push_back(const Span& span);

  // By start and then longest first, so that a span comes before those inside it.
  void sort();
};

// Covers [start_ns, end_ns).
struct Step {
  int64_t number = 0, start_ns = 0, end_ns = 0;

  int64_t duration_ns() const { return end_ns - start_ns; }
};

// One rank's recording.
struct Trace {
  int32_t rank = 0;
  std::string command;
  int64_t events = 0;  // Read from the files, including those that became no span.
  Strings strings;
  std::vector<Track> tracks;
  std::vector<KernelDetail> details{KernelDetail{}};  // The first stands for "nothing known".
  Spans spans;                                        // Sorted once loaded.
  std::vector<Step> steps;                            // In order, and never overlapping.

  int32_t device_of(size_t span) const { return tracks[spans.track[span]].device; }
};

}  // namespace glassine::profiler
