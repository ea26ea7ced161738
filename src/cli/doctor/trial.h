// Runs what may crash or hang in a child process.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace glassine::cli {

struct Trial {
  // What the child wrote as "\0key=value\0", which no start-up script's printing can be taken for.
  std::map<std::string, std::string, std::less<>> facts;
  std::string output;  // The rest of its standard output and error.
  int status = 0, signal = 0;
  double timed_out_after = 0;  // Seconds; 0 if it ended in time.

  bool ended_well() const { return status == 0 && signal == 0 && timed_out_after == 0; }
  // Empty if it was not told.
  std::string fact(std::string_view key) const;
  // What went wrong: the fact "error", or how the child ended and its last line.
  std::string failure() const;
  // `usual`, after the hint that a longer time limit may be all it takes.
  std::string remedy(const std::string& usual) const;
};

// For the child.
void tell_fact(std::string_view key, std::string_view value);

// What `body` throws becomes the fact "error". The child's process group is killed when it ends or its time
// is up. This process must have only one thread.
Trial try_function(const std::function<void()>& body, double seconds);

// `command` starts with a path. Variables that would make it profile itself are left out.
Trial try_program(std::vector<std::string> command, double seconds);

// Empty if no absolute folder of PATH has it.
std::filesystem::path find_on_path(std::string_view program);
bool is_program(const std::filesystem::path& path);

}  // namespace glassine::cli
