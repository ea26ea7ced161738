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
// Where that folder lies within a run's PROF_* folder.
constexpr std::string_view kCaptureSubfolder = "host/data";

constexpr std::array<char, 8> kMagic{'\x89', 'G', 'S', 'C', '\r', '\n', '\x1a', '\n'};
constexpr uint32_t kVersion = 1;

// The writer keeps this mapped, so that it can update it on a full disk.
struct FileHeader {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kVersion;
  uint32_t closed = 0;     // 1 once the process has exited normally.
  int64_t started_ns = 0;  // Since the Unix epoch.
  uint64_t length = 0;     // Of the file, up to its last finished chunk.
  uint64_t dropped_events = 0;
  uint64_t reserved = 0;
};

enum class ChunkType : uint32_t { settings = 1, clock = 2, site = 3, events = 4, ring = 5 };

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

enum class SiteKind : uint32_t { kernel = 1, host = 2, program_step = 3, optimizer_step = 4 };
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
  uint32_t narrow;  // A span's duration in ticks; a step's number; an argument's key.
};

constexpr uint32_t kArgumentSite = 0;
// In `narrow`: the value is too large, and is the argument with the key `kOverflowKey`.
constexpr uint32_t kOverflow = UINT32_MAX;
constexpr uint32_t kOverflowKey = 1;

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
