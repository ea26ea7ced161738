// Takes a capture file apart into its sound chunks, whatever state it is in.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "profiler/trace/warnings.h"
#include "recorder/format.h"

namespace glassine::profiler {

inline constexpr WarningKind kDamagedCapture{
    "damaged", Severity::loss, "Damaged parts of a capture were skipped; copy it again from its source."};

using CaptureSettings = std::map<std::string_view, std::string_view>;

// Views into the file's bytes, or into `unpacked`.
struct CaptureChunks {
  struct Events {
    uint32_t thread_id;
    std::string_view slots;
  };

  CaptureSettings settings;
  bool is_closed = false;
  bool is_whole = true;  // Nothing was dropped or damaged.
  std::vector<recorder::format::ClockSample> clock;
  std::vector<std::string_view> sites;
  std::vector<Events> events;  // The rings' tails included. No event appears twice.
  std::vector<std::shared_ptr<std::string>> unpacked;
};

// Throws if the file's header is cut off or has a version that this release does not know.
CaptureChunks split_capture(std::string_view file, const std::string& path, Warnings& warnings);

// Those that the start of a file shows.
CaptureSettings opening_settings(std::string_view head);

}  // namespace glassine::profiler
