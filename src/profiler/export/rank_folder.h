// One rank's folder, laid out as torch_npu's or MindSpore's, since users' scripts and viewers look for its
// files by name.
#pragma once

#include <functional>

#include "profiler/trace/trace.h"

namespace glassine::profiler {

struct ExportTypes {
  bool text = true, database = false;
};

// A table that is missing or empty, and why.
struct Gap {
  std::string file;
  std::string_view reason;

  auto operator<=>(const Gap&) const = default;
};

std::string rank_folder_name(int32_t rank);

// Replaces what an earlier call wrote, and refuses a folder that holds anything else. `begin_file` is told
// each file's name.
std::vector<Gap> write_rank_folder(const Trace& trace, const std::string& folder, ExportTypes types,
                                   const std::function<void(std::string_view)>& begin_file);

// Writes into the `*_ascend_ms` folder that holds the trace's captures, and replaces what an earlier call
// wrote. As in MindSpore's folders, a table without rows is left out. Returns the folder of the tables.
std::string complete_rank_folder(const Trace& trace, const std::string& folder, ExportTypes types,
                                 bool is_pretty);

}  // namespace glassine::profiler
