#pragma once

#include <sched.h>

#include <atomic>

namespace glassine {

// A one-byte lock for sections of a few instructions.
class SpinLock {
 public:
  void lock() noexcept {
    while (held_.exchange(true, std::memory_order_acquire)) sched_yield();
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

}  // namespace glassine
