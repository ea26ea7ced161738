#pragma once

#include <optional>

#include "cli/commands.h"
#include "profiler/diagnosis/device_peaks.h"
#include "profiler/import/load_progress.h"
#include "profiler/session.h"

namespace glassine::cli {

// Reads a command's input behind a progress bar. It tells the warnings when it goes out of scope at the
// latest, since they may be the reason for an error.
class Reader {
 public:
  Reader(const InputOptions& options, profiler::Depth depth);
  ~Reader();
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // Finds the run on the first call.
  profiler::Session& session();
  profiler::Warnings& warnings() { return warnings_; }
  const profiler::Request& request() const { return request_; }
  int threads() const { return request_.options.threads; }
  profiler::Peaks peaks() const { return peaks_; }
  void set_note(std::string_view note) { progress_.set_note(note); }

  // Ends the bar and tells the warnings.
  void finish();

 private:
  profiler::Request request_;
  profiler::Peaks peaks_;
  profiler::Warnings warnings_;
  std::optional<profiler::Session> session_;
  profiler::LoadProgress progress_;
  bool is_finished_ = false;
};

}  // namespace glassine::cli
