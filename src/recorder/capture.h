// One capture file: what goes into it, and the rings that threads borrow from it. The caller serialises all
// calls.
#pragma once

#include <vector>

#include "recorder/capture_file.h"
#include "recorder/options.h"
#include "recorder/ring.h"
#include "recorder/sites.h"

namespace glassine::recorder {

class Capture {
 public:
  // `origin` is at least a millisecond old. Throws if the capture cannot be begun.
  Capture(std::string path, const Notes& notes, uint32_t ring_slots, const format::ClockSample& origin,
          const Sites& sites);

  // Writes the sites that the file lacks. What finds no room is tried again on the next call.
  void write_new_sites() noexcept;
  bool write_notes(const Notes& notes) noexcept;

  // Lends a ring to the calling thread. Without disk space the memory is null.
  Mapping acquire_ring();
  Ring ring_in(const Mapping& memory) const noexcept { return {memory.get(), ring_slots_}; }

  // Moves the ring's events to the end of the file, or counts them as dropped, and empties it.
  void drain(Ring ring) noexcept;

  void release_ring(Mapping memory) noexcept;
  void count_dropped(uint64_t events) noexcept { file_.header().dropped_events += events; }

  // Rings that come back are looked at anyway.
  void look_for_work(Ring ring) noexcept;

  // Marks the capture complete. Threads that are still running can go on recording.
  void close() noexcept;

  CaptureFile& file() noexcept { return file_; }
  uint64_t event_bytes() const noexcept { return event_bytes_; }
  bool has_work() const noexcept { return has_work_; }

 private:
  bool write_clock_sample() noexcept;
  bool write_events(Ring ring) noexcept;

  const Sites& sites_;
  uint32_t ring_slots_;
  std::unique_ptr<char[]> packed_;  // Room for one ring.
  CaptureFile file_;
  uint32_t sites_written_ = 0, rings_ = 0;
  int64_t origin_ns_, sampled_ns_ = 0;
  int64_t next_ring_attempt_ns_ = 0;
  uint64_t event_bytes_ = 0;
  bool has_work_ = false;
  std::vector<Mapping> idle_rings_;  // Reused, so that short-lived threads do not bloat the file.
};

}  // namespace glassine::recorder
