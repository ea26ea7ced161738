// One process's capture: what goes into the file, and the rings that its threads borrow. The caller
// serialises all calls.
#pragma once

#include <vector>

#include "recorder/capture_file.h"
#include "recorder/control.h"
#include "recorder/ring.h"
#include "recorder/sites.h"

namespace glassine::recorder {

class Capture {
 public:
  // `origin` comes from `sample_origin`. Throws if the capture cannot be begun.
  Capture(const Settings& settings, const format::ClockSample& origin, const Sites& sites);

  // Writes the sites that the file lacks. What finds no room is tried again on the next call.
  void write_new_sites() noexcept;

  // Lends a ring to the calling thread. Without disk space the ring is null.
  Ring acquire_ring();

  // Moves the ring's events to the end of the file, or counts them as dropped, and empties it.
  void drain(Ring ring) noexcept;

  void release_ring(Ring ring) noexcept;
  void count_dropped(uint64_t events) noexcept { file_.header().dropped_events += events; }

  // Marks the capture complete. Threads that are still running can go on recording.
  void close() noexcept;

 private:
  bool write_clock_sample() noexcept;

  const Sites& sites_;
  uint32_t ring_slots_;
  CaptureFile file_;
  uint32_t sites_written_ = 0;
  int64_t origin_ns_, sampled_ns_ = 0;
  int64_t next_ring_attempt_ns_ = 0;
  std::vector<Mapping> ring_memory_;
  std::vector<Ring> idle_rings_;  // Reused, so that short-lived threads do not bloat the file.
};

}  // namespace glassine::recorder
