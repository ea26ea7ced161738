// What one recording is to hold, and where.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "glassine/profiler.h"
#include "recorder/recorder.h"

namespace glassine::recorder {

// Stored as a capture's settings.
using Notes = std::map<std::string, std::string, std::less<>>;

// Steps count from 0, and both ends are included. Times are CLOCK_MONOTONIC's.
struct Window {
  int64_t first_step = 0, last_step = INT64_MAX;
  int64_t begin_ns = 0, end_ns = INT64_MAX;

  bool selects_steps() const { return first_step > 0 || last_step < INT64_MAX; }
};

struct Settings {
  std::string folder;           // Without one, the recording is a rehearsal that keeps nothing.
  uint32_t ring_slots = 16384;  // 256 KiB a thread; at least 2.
  bool allow_counter = true;    // Otherwise the process's clock becomes CLOCK_MONOTONIC.
  profiler::Contents contents{.markers = true};
  profiler::Retention retention;
  Window window;
  Notes notes;
};

constexpr int64_t kSmallestStorageLimit = 1 << 20;

Feature features_of(const profiler::Contents& contents);

bool keeps_domain(const profiler::Contents& contents, std::string_view domain);

// Reads `format::kFolderVariable` and `format::kOptionsVariable`. Null without the first; throws for a bad
// option.
std::optional<Settings> settings_from_environment();

}  // namespace glassine::recorder
