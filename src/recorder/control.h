// Starts and ends recordings from inside a program. Under `glassine record` the library starts one as it
// loads.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "recorder/options.h"

namespace glassine::recorder {

// Records until the process ends. It and each forked child make their capture on their first event. Returns
// false and changes nothing if such a recording has already begun.
bool start(const Settings& settings);

// Suspends or resumes recording. Spans that are open still finish.
void set_enabled(bool enabled) noexcept;

struct Outcome {
  std::vector<std::string> files;
  uint64_t dropped_events = 0;
  bool has_work = false;     // See `Sites::is_work`.
  bool lost_a_file = false;  // It was deleted, and could not be put back.
};

// Takes the process's events from older recordings, which go on when it has finished. A rehearsal takes them
// from none. Forked children are not recorded.
class Recording {
 public:
  // Throws if the capture cannot be begun.
  explicit Recording(const Settings& settings);
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  // Whether it interrupted another.
  bool took_over() const { return took_over_; }

  // Marks that the step begins now, or began at `ticks`.
  void begin_step(uint64_t number, uint64_t ticks = 0) const noexcept;
  void note(const std::string& key, const std::string& value) const;
  Outcome finish();

 private:
  uint64_t id_ = 0;
  bool took_over_ = false;
};

// `listen` runs before each `Recording` begins, with its features, and after it has finished, with none.
void set_listener(void (*listen)(Feature features)) noexcept;

}  // namespace glassine::recorder
