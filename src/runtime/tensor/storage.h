// The memory that a tensor and its views share, and everything that can change or delay it.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <vector>

#include "glassine/detail/ref.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/spin_lock.h"

namespace glassine {

using detail::Ref;

// Work that has been promised and not yet done. It is never destroyed, so a stale pointer is harmless.
class PendingWork {
 public:
  // Does the work now. Any thread may call it.
  virtual void complete() = 0;

 protected:
  ~PendingWork() = default;
};

class Storage : public detail::RefCounted {
 public:
  // Filled with a copy of the storage at the moment it is exposed. Whoever holds one can thus go on
  // reading the values that were there when it was taken.
  struct Keepsake : detail::RefCounted {
    Ref<Storage> copy;
    uint64_t version = 0;  // Of the original when it was copied.
  };

  explicit Storage(size_t bytes);
  // Memory that `producer`, enlisted with `slot`, will allocate and fill.
  Storage(size_t bytes, PendingWork& producer, int32_t slot);
  // Someone else's memory, which is exposed for good.
  Storage(std::byte* data, std::shared_ptr<void> owner, bool read_only);

  // Valid once the producer has finished.
  std::byte* data() const { return data_; }
  bool is_read_only() const { return read_only_; }
  // The work that promised it has failed, so it will never hold a value.
  bool is_abandoned() const { return !producer_.load(std::memory_order_acquire) && failure_; }
  bool is_being_written() const { return producer_.load(std::memory_order_acquire) != nullptr; }

  // Rises with every write that goes through the runtime, at the time the program asks for it.
  uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  void note_write() { version_.fetch_add(1, std::memory_order_relaxed); }

  // Completes the work that a read must follow, other than `self`'s. Throws if that work failed.
  void prepare_read(const PendingWork* self = nullptr) {
    const PendingWork* producer = producer_.load(std::memory_order_acquire);
    if (producer ? producer != self : static_cast<bool>(failure_)) wait_for_producer();
  }
  // Likewise for a write, which must also follow pending reads.
  void prepare_write(const PendingWork* self = nullptr);

  // Pending work that reads or writes this storage says so, and leaves a number of its own with it.
  void enlist(PendingWork& user, int32_t slot);
  void dismiss(const PendingWork& user);
  // -1 unless enlisted.
  int32_t slot_of(const PendingWork& user) {
    if (first_user_.load(std::memory_order_acquire) == &user) return first_slot_;
    return has_more_users_.load(std::memory_order_acquire) ? slot_among_more(user) : -1;
  }

  void set_producer(PendingWork& producer) { producer_.store(&producer, std::memory_order_release); }
  // For the producer: the first two settle memory that it promised, the last a write to existing memory.
  void fulfil(memory::Block block);
  void abandon(std::exception_ptr failure);
  void clear_producer() { producer_.store(nullptr, std::memory_order_release); }

  // Exposed memory can be read and written behind the runtime's back.
  bool is_exposed() const { return exposures_.load(std::memory_order_relaxed) > 0; }
  // The storage stays alive and exposed for as long as the result is kept.
  static std::shared_ptr<void> expose(const Ref<Storage>& storage);
  Ref<Keepsake> keepsake();

 private:
  struct User {
    PendingWork* work;
    int32_t slot;
  };

  void wait_for_producer();
  int32_t slot_among_more(const PendingWork& user);

  std::byte* data_ = nullptr;
  size_t bytes_ = 0;
  memory::Block block_;
  std::shared_ptr<void> owner_;
  std::atomic<uint64_t> version_{0};
  std::atomic<PendingWork*> producer_{nullptr};
  std::exception_ptr failure_;
  std::atomic<int> exposures_{0};
  bool read_only_ = false;

  // One user at a time is the rule, and needs no lock.
  std::atomic<PendingWork*> first_user_{nullptr};
  int32_t first_slot_ = -1;
  std::atomic<bool> has_more_users_{false};

  SpinLock lock_;  // For the two below.
  std::vector<User> more_users_;
  Ref<Keepsake> keepsake_;
};

}  // namespace glassine
