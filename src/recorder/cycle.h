// One cycle of a Profiler: its folder, its recording and its samples of the host.
#pragma once

#include <filesystem>
#include <optional>

#include "recorder/control.h"
#include "recorder/host_sampler.h"

namespace glassine::recorder {

class Cycle {
 public:
  // `options` are checked, and their folder and worker filled in. Throws if the capture cannot be begun.
  explicit Cycle(const profiler::ProfilerOptions& options);

  const std::filesystem::path& folder() const { return folder_; }
  const Recording& recording() const { return *recording_; }

  struct Ending {
    Outcome outcome;
    bool folder_had_vanished = false;
  };
  Ending finish();

  // Deletes the finished capture, and its folders if nothing else is in them.
  void erase() const;

 private:
  std::filesystem::path folder_, captures_;  // The second is relative to the first.
  std::optional<Recording> recording_;
  std::optional<HostSampler> sampler_;
  std::vector<std::string> files_;
};

// Throws for an option that no cycle could begin with; fills in the folder and the worker.
void check_options(profiler::ProfilerOptions& options);

}  // namespace glassine::recorder
