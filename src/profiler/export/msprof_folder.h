// The PROF_* folder, laid out as msprof's, since users' scripts and viewers look for its files by name.
#pragma once

#include <string>
#include <vector>

#include "profiler/trace/trace.h"

namespace glassine::profiler {

struct WrittenFiles {
  std::string folder;
  std::vector<std::string> names;
};

// Writes the tables and the timeline into `run_folder`/mindstudio_profiler_output.
WrittenFiles write_msprof_output(const Trace& trace, const std::string& run_folder);

}  // namespace glassine::profiler
