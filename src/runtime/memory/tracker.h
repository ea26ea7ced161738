// With MS_ALLOC_CONF=memory_tracker:true, notes the life of every block, and writes memory_block.csv at exit.
#pragma once

#include <deque>
#include <filesystem>
#include <mutex>

#include "runtime/memory/labels.h"

namespace glassine::memory {

class Tracker {
 public:
  // Null unless it was asked for when the runtime was loaded.
  static Tracker* active() { return active_; }
  static void start_if_asked();

  // A task is one run of an op or a graph. This thread's blocks and uses belong to it from here on.
  void begin_task(int64_t stream);

  // Returns the block's row, or -1 once the table is full.
  int64_t open(const std::byte* data, size_t bytes, bool is_plugged);
  void describe(int64_t row, const Purpose& purpose);
  void note_use(int64_t row);
  void close(int64_t row);

 private:
  struct Row {
    int64_t start, end;
    const std::byte* data;
    size_t bytes, peak;
    int64_t stream, producer;
    bool is_plugged;
    Role role = Role::workspace;
    std::string maker{};
    const std::string* line = nullptr;
    std::vector<int64_t> users{};
    int64_t last_user = 0;
  };

  void write();

  static constinit Tracker* active_;
  std::mutex mutex_;
  std::filesystem::path path_;
  int process_ = 0;
  std::deque<Row> rows_;
  int64_t clock_ = 0;  // Counts allocations, releases and tasks.
  size_t held_ = 0, peak_ = 0, untracked_ = 0;
};

}  // namespace glassine::memory
