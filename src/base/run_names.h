// Names as msprof gives them, since users' scripts and viewers match their patterns.
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

namespace glassine {

// YYYYmmddHHMMSS in local time.
std::string time_stamp(time_t seconds);

// A new, unique name: "PROF_000001_20240223123131626_ABCDEFGHIJKLMNOP".
std::string new_run_name();

// What a process leaves in a run's host/data: "<maker>_<pid>_<8 letters>[_rank_<R>][_device_<D>][.<more>]".
struct RecordingName {
  std::string maker;  // "capture", or another framework.
  std::optional<int32_t> rank, device;

  bool is_capture() const { return maker == "capture"; }
};
std::optional<RecordingName> parse_recording_name(std::string_view name);

}  // namespace glassine
