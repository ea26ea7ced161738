// Starts recording from inside a program. Under `glassine record` the library does this as it loads.
#pragma once

#include <cstdint>
#include <string>

namespace glassine::recorder {

struct Settings {
  std::string folder;           // Each process makes its own capture here, on its first event.
  uint32_t ring_slots = 16384;  // 256 KiB a thread; at least 2.
  bool allow_counter = true;    // Otherwise the clock is always CLOCK_MONOTONIC.
};

// Call it before other threads record. Returns false and changes nothing if recording has already begun.
bool start(Settings settings);

// Suspends or resumes a started recording. Spans that are open still finish.
void set_enabled(bool enabled) noexcept;

}  // namespace glassine::recorder
