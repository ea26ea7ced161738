// The files of one recording. It begins a new one after a pause, and often enough that deleting the oldest
// keeps it within its retention. The caller serialises all calls.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "recorder/capture.h"
#include "recorder/control.h"

namespace glassine::recorder {

class Series {
 public:
  explicit Series(Settings settings);

  const Settings& settings() const { return settings_; }
  bool is_rehearsal() const { return settings_.folder.empty(); }
  // False outside its window, and once it has ended.
  bool wants(int64_t step) const;

  // Null between files.
  Capture* capture() { return capture_ ? &*capture_ : nullptr; }
  // Throws if the file cannot be begun. `session` names it to `on_deleted`.
  void open(uint64_t session, const Notes& shared_notes, const format::ClockSample& origin,
            const Sites& sites);
  void close() noexcept;
  // Readers are told that events are missing before the next file.
  void note_gap() { after_gap_ = true; }
  void end() { ended_ = true; }
  // Leaves the files to the parent process, and goes on with files of its own.
  void forget_files();

  // When the open file is to be closed, or the recording to end.
  int64_t deadline_ns() const;
  bool is_file_full() const;
  void delete_old_files(const std::function<void(uint64_t session)>& on_deleted);

  void note(const std::string& key, const std::string& value);
  // For an event that came while no file could be begun.
  void count_lost_event();
  Outcome outcome() const;

 private:
  struct ClosedFile {
    std::string path;
    uint64_t session, bytes;
    int64_t closed_ns;
  };

  Notes describe(const Notes& shared_notes) const;
  int64_t storage_limit() const;

  Settings settings_;
  std::optional<Capture> capture_;
  ClosedFile current_{};
  std::deque<ClosedFile> closed_;
  std::string name_;
  uint32_t segments_ = 0;
  int64_t opened_ns_ = 0;
  Mapping last_header_;       // Of the last file, which counts lost events even on a full disk.
  uint64_t lost_events_ = 0;  // Those that came when there was none; the next file counts them.
  bool after_gap_, ended_ = false;
  Outcome outcome_;
};

}  // namespace glassine::recorder
