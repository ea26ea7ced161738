// What `record` is to do, from its flags.
#pragma once

#include <filesystem>
#include <optional>

#include "cli/commands.h"
#include "profiler/export/rank_folder.h"
#include "recorder/host_series.h"

namespace glassine::cli {

struct RecordPlan {
  std::vector<std::string> command;
  std::filesystem::path output;
  profiler::ExportTypes types;
  std::vector<recorder::HostKind> host_kinds;
  std::optional<int64_t> delay_ns, duration_ns, keep_last_ns, storage_limit;
  std::string lines;  // Of GLASSINE_CAPTURE_OPTIONS, but for the times at which to begin and end.

  // That variable's value, for a job that starts at this reading of CLOCK_MONOTONIC.
  std::string capture_options(int64_t start_ns) const;
};

// Throws an error that names the flag.
RecordPlan plan_recording(const RecordOptions& options);

}  // namespace glassine::cli
