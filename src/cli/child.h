#pragma once

#include <functional>
#include <string>
#include <vector>

namespace glassine::cli {

struct Ending {
  int status = 0;  // As a shell reports it: the exit code, or 128 plus the signal.
  int signal = 0;  // The signal that ended it, if any.
};

// Runs `command`, found on PATH, with this process's environment and streams, and passes on the signals
// that are sent to this process meanwhile. Throws if it cannot be started. `on_end` is called while /proc
// still shows the ended process. Neither callback may throw.
Ending run_child(std::vector<std::string> command, const std::function<void(int pid)>& on_start,
                 const std::function<void()>& on_end);

}  // namespace glassine::cli
