// One thread's events, in memory that is mapped from the capture file. Only the owning thread calls it.
#pragma once

#include <algorithm>
#include <atomic>
#include <span>

#include "recorder/format.h"

namespace glassine::recorder {

class Ring {
 public:
  // Has no room, so that a thread's first event takes the same branch as a full ring.
  constexpr Ring() = default;

  Ring(char* memory, uint32_t capacity) noexcept
      : header_(reinterpret_cast<format::RingHeader*>(memory)), capacity_(capacity) {}

  static uint32_t bytes_for(uint32_t slots) noexcept {
    return sizeof(format::RingHeader) + slots * sizeof(format::Slot);
  }

  explicit operator bool() const noexcept { return header_ != nullptr; }
  format::RingHeader& header() const noexcept { return *header_; }

  // Stores an event and its arguments together, or returns false if they do not fit.
  template <class... Slots>
  bool try_push(std::span<const format::Slot> arguments, Slots... leading) noexcept {
    if (capacity_ == 0) return false;
    const uint64_t state = header_->state, count = sizeof...(leading) + arguments.size();
    auto next = static_cast<uint32_t>(state);
    if (next + count > capacity_) return false;
    ((slots()[next++] = leading), ...);
    for (const format::Slot& argument : arguments) slots()[next++] = argument;
    // The kernels between two events push the ring out of the nearest caches.
    __builtin_prefetch(slots() + std::min(next + 8, capacity_), 1);
    publish(state + count);
    return true;
  }

  // Another thread may call this one, while it keeps the owner from emptying the ring.
  std::span<const format::Slot> filled() const noexcept {
    return {slots(), static_cast<uint32_t>(std::atomic_ref(header_->state).load(std::memory_order_acquire))};
  }

  void begin_next_lap() noexcept { publish(uint64_t{header_->lap() + 1} << 32); }

 private:
  format::Slot* slots() const noexcept { return reinterpret_cast<format::Slot*>(header_ + 1); }

  // A kill can fall between any two stores, so none may move across this one in either direction.
  void publish(uint64_t state) noexcept {
    std::atomic_ref(header_->state).store(state, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  format::RingHeader* header_ = nullptr;
  uint32_t capacity_ = 0;
};

}  // namespace glassine::recorder
