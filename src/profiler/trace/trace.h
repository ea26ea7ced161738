// What every importer fills and every analysis reads. Times are nanoseconds: since the Unix epoch if the
// source has a wall clock, else from its own origin.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profiler/trace/rows.h"
#include "profiler/trace/spans.h"

namespace glassine::profiler {

// Importers refuse what lies beyond these, so that no sum or difference of two times overflows.
constexpr int64_t kLatestNs = int64_t{1} << 62, kEarliestNs = -(int64_t{1} << 61);
constexpr int64_t kLongestNs = int64_t{1} << 52;  // 52 days.

inline bool is_plausible(int64_t start_ns, int64_t duration_ns = 0) {
  return start_ns > kEarliestNs && start_ns < kLatestNs && duration_ns >= 0 && duration_ns < kLongestNs;
}

// A thread or stream.
struct Track {
  int64_t process_id = 0, thread_id = 0;
  int32_t device = 0;  // Where its kernels ran.
  int64_t stream = kUnknown;
  StringId process_name{}, thread_name{};
};

// Covers [start_ns, end_ns).
struct Step {
  int64_t number = 0, start_ns = 0, end_ns = 0;
  bool is_host_range = true;  // Otherwise it is known only where the device ran it.

  int64_t duration_ns() const { return end_ns - start_ns; }
};

struct MemoryEvent {
  int64_t time_ns = 0;
  int64_t bytes = 0;  // Negative for a release.
  int64_t address = kUnknown, allocated = kUnknown, reserved = kUnknown;
  uint32_t track = 0;
  StringId device{};  // "CPU" or "GPU:0".
};

struct CounterSample {
  int64_t time_ns = 0;
  double value = 0;
  StringId name{}, series{};
  uint32_t track = 0;
  StringId unit{};
};

// A point of an arrow whose meaning is not known. It is kept for viewers.
struct FlowPoint {
  int64_t time_ns = 0;
  uint64_t id = 0;
  StringId name{}, category{};
  uint32_t track = 0;
  char phase = 's';
  bool binds_to_enclosing = false;
};

constexpr std::string_view kPyTorch = "PyTorch", kAscend = "Ascend", kMindSpore = "MindSpore", kXla = "XLA";
constexpr std::string_view kGlassine = "Glassine";

// Who recorded a trace.
struct Origin {
  std::string producer;  // One of the names above, or another.
  std::optional<int32_t> rank, world_size;
  std::string host, command;
  int64_t process_id = kUnknown;
  bool is_derived = false;  // We wrote it from another trace.
  // How many CPUs the process could use and which, and its threads for kernels. Each is 0 or empty if
  // unknown.
  int32_t cpus = 0, threads = 0;
  std::string cpu_set;
};

// What a capture asks of its analysis.
struct Wishes {
  bool rates = false;  // Of each kernel.
  std::string export_type;
  std::optional<bool> simplifies;
};

// One rank's recording.
struct Trace {
  Origin origin;
  Wishes wishes;
  int64_t events = 0;  // Read from the files, including those that became no span.
  std::vector<std::string> files;
  std::vector<std::string> losses;  // The codes of the warnings that say it is not whole.
  std::map<std::string, std::string> settings, metadata;  // Values are JSON.
  std::map<int32_t, std::string> device_names;

  Strings strings;
  Details details;
  Arguments arguments;
  std::vector<std::string> metric_names;

  std::vector<Track> tracks;
  Spans spans;              // In order of time, once finished.
  std::vector<Step> steps;  // Likewise.
  FlatVector<MemoryEvent> memory_events;
  FlatVector<CounterSample> counters;
  FlatVector<FlowPoint> flows;

  GivenTables given;
  // Set before a selection removes the neighbouring steps, on which the figures depend.
  std::optional<std::vector<StepTime>> selected_step_times;
  std::optional<std::vector<StepSplit>> selected_splits;

  int32_t rank() const { return origin.rank.value_or(0); }
  int32_t device_of(Row span) const { return tracks[spans.track[span]].device; }
  std::string_view name_of(Row span) const { return strings[spans.name[span]]; }
  std::string_view category_of(Row span) const { return strings[spans.category[span]]; }
  StringId field_id(Row span, Field field) const { return details.get(spans.detail[span], field); }
  std::string_view field(Row span, Field field) const { return strings[field_id(span, field)]; }
  // kUnknown unless the field is a whole number.
  int64_t number(Row span, Field field) const;

  // "trace.json, byte 120".
  std::string where(Row span) const;
};

// The ranges of the spans that mark steps, by process and in order of time.
std::map<int64_t, std::vector<Step>> marked_steps(const Trace& trace);

struct Extent {
  int64_t start_ns = INT64_MAX, end_ns = INT64_MIN;

  bool empty() const { return start_ns > end_ns; }
  int64_t duration_ns() const { return empty() ? 0 : end_ns - start_ns; }
  void include(int64_t from_ns, int64_t to_ns) {
    start_ns = std::min(start_ns, from_ns);
    end_ns = std::max(end_ns, to_ns);
  }
};

// Of the steps and the work. Instants and descriptions are left out: some lie far outside the recording.
Extent extent_of(const Trace& trace);

}  // namespace glassine::profiler
