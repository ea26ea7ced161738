// A compiled function's settings, and the account of what it has done.
#pragma once

#include <atomic>
#include <mutex>

#include "glassine/jit.h"
#include "recorder/recorder.h"
#include "runtime/passes/passes.h"

namespace glassine::graph {

// Set by an interpreter: the calling thread's line of the user's source, as a text that lasts; or null.
extern const std::string* (*caller_line)() noexcept;
inline const std::string* find_caller_line() { return caller_line ? caller_line() : nullptr; }

// Any thread may use it.
class Function {
 public:
  // Checks the options, and adds what the environment says.
  explicit Function(const JitOptions& options);

  const std::string name;
  const recorder::SiteId site;
  const uint64_t number;  // Unique in the process.
  const PassSet passes;
  const bool generalises, fullgraph;
  const std::filesystem::path dump_folder;

  void note_call(bool is_replay);
  void note_run(const Explanation::Graph& graph);
  void note_break(const std::string* line, std::string_view reason);
  void note_rerun(std::string_view reason);
  Explanation explain() const;

 private:
  std::atomic<int64_t> calls_{0}, replays_{0};
  mutable std::mutex mutex_;
  Explanation account_;
};

}  // namespace glassine::graph
