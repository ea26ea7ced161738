// Lets Ctrl-C end a long computation, which an interpreter would otherwise notice only afterwards.
#pragma once

#include <atomic>

#include "glassine/error.h"

namespace glassine {

class Interrupted : public Error {
 public:
  Interrupted() : Error(ErrorKind::state, "Ctrl-C stopped it") {}
};

// Set by an interpreter as it enters a `LongCall`: whether SIGINT would raise an exception on this thread.
// It is true on one thread at most.
extern constinit thread_local bool stops_at_ctrl_c;

namespace detail {
enum class Watch : uint8_t { none, patient, waiting, interrupted };
extern constinit std::atomic<Watch> watch;
extern constinit thread_local bool is_watched;
}  // namespace detail

// A kernel that sees this may return at once with any result, since its caller then throws.
inline bool is_interrupted() {
  return detail::watch.load(std::memory_order_relaxed) == detail::Watch::interrupted && detail::is_watched;
}

// Notes SIGINT for this thread's work in a scope. The interpreter's own handler still runs.
class InterruptionWatch {
 public:
  // A patient one waits for a second signal.
  InterruptionWatch(bool is_wanted, bool is_patient) : is_on_(is_wanted && begin(is_patient)) {}
  ~InterruptionWatch() {
    if (is_on_) end();
  }
  InterruptionWatch(const InterruptionWatch&) = delete;
  InterruptionWatch& operator=(const InterruptionWatch&) = delete;

 private:
  static bool begin(bool is_patient);
  static void end();

  bool is_on_;
};

}  // namespace glassine
