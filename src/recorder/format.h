// The capture file, as docs/capture-format.md describes it. Stored captures open in every later release:
// add chunk types, site kinds, argument keys and trailing fields, and change nothing that is here.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/checksum.h"

namespace glassine::recorder::format {

// Names the folder in which a recorded process makes its capture.
constexpr const char* kFolderVariable = "GLASSINE_CAPTURE_DIR";
// Lines of `key=value` that say what it records; `options.h` has the keys.
constexpr const char* kOptionsVariable = "GLASSINE_CAPTURE_OPTIONS";
// Where that folder lies within a run's PROF_* folder.
constexpr std::string_view kCaptureSubfolder = "host/data";

constexpr std::array<char, 8> kMagic{'\x89', 'G', 'S', 'C', '\r', '\n', '\x1a', '\n'};
constexpr uint32_t kVersion = 2;  // Version 1 has no packed chunks.

// The writer keeps this mapped, so that it can update it on a full disk.
struct FileHeader {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kVersion;
  uint32_t closed = 0;     // 1 once the recording has stopped or gone on in another file.
  int64_t started_ns = 0;  // Since the Unix epoch.
  uint64_t length = 0;     // Of the file, up to its last finished chunk.
  uint64_t dropped_events = 0;
  uint64_t reserved = 0;
};

enum class ChunkType : uint32_t {
  settings = 1,
  clock = 2,
  site = 3,
  events = 4,
  ring = 5,
  packed_events = 6
};

struct ChunkHeader {
  ChunkType type;
  uint32_t size;              // Of the payload, without the padding that follows it.
  uint32_t payload_checksum;  // 0 for a ring, whose payload keeps changing.
  uint32_t header_checksum;   // Of the fields above, so that a reader can find the next chunk after damage.
};

constexpr size_t kAlignment = 16;
constexpr size_t padded(size_t size) { return (size + kAlignment - 1) / kAlignment * kAlignment; }

// The three clocks at one moment.
struct ClockSample {
  uint64_t ticks;
  int64_t monotonic_ns;
  int64_t unix_ns;
};

enum class SiteKind : uint32_t {
  kernel = 1,
  host = 2,
  program_step = 3,
  optimizer_step = 4,
  profiler_step = 5,  // Unlike the other two, it has the number of the step that begins.
  op = 6,             // Name, input tensors.
  cell = 7,           // Path, class.
  frame = 8,          // The caller's site or 0, file, line, function. Only arguments refer to it.
  marker = 9,         // Domain, MarkerForm.
  counter = 10,       // Group, name, unit.
  allocation = 11,
  release = 12,
  collective = 13,  // Name, group, its size, dtype, elements of the input and of the output.
};
enum class MarkerForm : uint32_t { mark = 0, range_start = 1, range_end = 2 };
enum class EngineCode : uint32_t { vector = 0, matrix = 1 };

// Opens a ring, and each copy of it in an events chunk.
struct RingHeader {
  uint32_t ring;  // Counted from 0 within the file.
  uint32_t thread_id;
  // How often the ring has been emptied (high half) and its filled slots (low half). One store changes
  // both, so a kill at any moment leaves each event in exactly one place.
  uint64_t state;

  uint32_t lap() const { return static_cast<uint32_t>(state >> 32); }
  uint32_t filled() const { return static_cast<uint32_t>(state); }
};

// An event, or with site 0 an argument of the event before it.
struct Slot {
  uint64_t wide;  // An event's start in ticks; an argument's value.
  uint32_t site;
  uint32_t narrow;  // A span's duration in ticks, a step's or range's number, bytes; an argument's key.
};

constexpr uint32_t kArgumentSite = 0;
// In `narrow`: the value is too large, and is the argument with the key `kOverflowKey`.
constexpr uint32_t kOverflow = UINT32_MAX;
constexpr uint32_t kOverflowKey = 1;

// The other keys. An event's overflow comes before them.
enum class Key : uint32_t {
  place = 2,    // Of an op: its cell's site (low half) and its innermost frame's (high half); 0 for none.
  op = 3,       // Of a compiled kernel, repeated: the start of an op that it computes, the main one first.
  forward = 4,  // Of an op in a backward pass: the start of the op that it differentiates.
  text = 5,     // Repeated: 8 bytes of a marker's message or a span's reason, padded with zeros.
  value = 6,    // Of a counter: the bits of a double.
  address = 7,
  allocated = 8,  // Bytes in use after an allocation or release.
  reserved = 9,   // Bytes held from the system then.
  cycles = 10,    // This and the next three: of a kernel, over all its threads.
  instructions = 11,
  cache_misses = 12,
  cache_references = 13,
  sequence = 14,  // Of a collective: its number in its group, from 1. Sends and receives are counted apart.
  begins =
      15,  // Of a collective: the event only marks its start, and a span with the same follows at its end.
};

// Settings. A later settings chunk adds to the earlier ones, and a repeated key replaces its value.
namespace setting {
// The files of one recording share `series`, and count `segment` from 0. Each describes its own sites.
constexpr std::string_view kSeries = "series", kSegment = "segment";
constexpr std::string_view kRank = "rank", kDevice = "device", kWorldSize = "world_size";
// "1" where the file does not go on from the one before, or recording began at a time rather than a step.
constexpr std::string_view kAfterGap = "after_gap";
// Readers keep only this many ns before the series' last event.
constexpr std::string_view kKeepLast = "keep_last_ns";
constexpr std::string_view kLevel = "level";             // "none", "0", "1" or "2".
constexpr std::string_view kMetrics = "metrics";         // "1" where kernels' rates were asked for.
constexpr std::string_view kNoCounters = "no_counters";  // Why kernels lack cycles, though asked for.
// The roofline: "flops_per_s/<threads>/<dtype>" and "bytes_per_s/<threads>/<bytes touched>".
constexpr std::string_view kFlopsPrefix = "flops_per_s/", kBandwidthPrefix = "bytes_per_s/";
constexpr std::string_view kMetadataPrefix = "metadata/";  // Then the user's key; the value is JSON.
// What the analysis is to do: the profiler's arguments as a JSON object; "text", "db" or "text,db"; "0" or
// "1".
constexpr std::string_view kParameters = "parameters", kExportType = "export_type",
                           kSimplify = "data_simplification";
}  // namespace setting

static_assert(sizeof(FileHeader) == 48 && sizeof(ChunkHeader) == 16 && sizeof(ClockSample) == 24 &&
              sizeof(RingHeader) == 16 && sizeof(Slot) == 16);

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline uint32_t checksum_of(const ChunkHeader& header) {
  return checksum(bytes_of(header).substr(0, offsetof(ChunkHeader, header_checksum)));
}

// Lays out the fields of a settings or site chunk.
class FieldWriter {
 public:
  template <class T>
  void number(T value) {
    bytes_ += bytes_of(value);
  }
  void text(std::string_view value) {
    number(static_cast<uint32_t>(value.size()));
    bytes_ += value;
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// Reading past the end gives zeros and empty text, and clears `ok`.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  template <class T>
  T number() {
    T value{};
    if (const std::string_view bytes = take(sizeof value); ok_)
      std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }
  std::string_view text() { return take(number<uint32_t>()); }
  std::string_view rest() const { return rest_; }
  bool ok() const { return ok_; }

 private:
  std::string_view take(size_t size) {
    ok_ = ok_ && size <= rest_.size();
    const std::string_view taken = rest_.substr(0, ok_ ? size : 0);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace glassine::recorder::format
