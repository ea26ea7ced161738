// The memory that a tensor and its views share, and everything that can change or delay it.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <vector>

#include "glassine/detail/ref.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/queue.h"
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

enum class Use : uint8_t { read, write };

class Storage : public detail::RefCounted {
 public:
  // Filled with a copy of the storage at the moment it is exposed. Whoever holds one can thus go on
  // reading the values that were there when it was taken.
  struct Keepsake : detail::RefCounted {
    Ref<Storage> copy;
    uint64_t version = 0;  // Of the original when it was copied.
  };

  explicit Storage(size_t bytes) : Storage(bytes, memory::Block(bytes)) {}
  Storage(size_t bytes, memory::Block block) : data_(block.data()), bytes_(bytes), block_(std::move(block)) {}
  // Memory that `producer`, enlisted with `slot`, will allocate and fill.
  Storage(size_t bytes, PendingWork& producer, int32_t slot);
  // Someone else's memory, which is exposed for good.
  Storage(std::byte* data, std::shared_ptr<void> owner, bool read_only);

  // Valid once the producer has finished.
  std::byte* data() const { return data_; }
  bool is_read_only() const { return read_only_; }
  // The work that promised it has failed, so it will never hold a value.
  bool is_abandoned() const { return !is_being_written() && !is_queued() && failure_; }
  bool is_being_written() const { return producer_.load(std::memory_order_acquire) != nullptr; }

  // Rises with every write that goes through the runtime, at the time the program asks for it.
  uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  void note_write() { version_.fetch_add(1, std::memory_order_relaxed); }

  // Lets the caller read or write the memory. They throw if the work that makes it failed.
  void prepare_read() {
    complete_writer();
    wait_for_streams(Use::read);
  }
  void prepare_write() {
    complete_users();
    wait_for_streams(Use::write);
  }

  // The first halves of those: pending work other than `self` runs, or goes to its stream.
  void complete_writer(const PendingWork* self = nullptr) {
    PendingWork* producer = producer_.load(std::memory_order_acquire);
    if (producer && producer != self) producer->complete();
    if (!is_queued() && !is_being_written()) check_has_value();
  }
  void complete_users(const PendingWork* self = nullptr);
  // The second halves.
  void wait_for_streams(Use use) {
    if (is_queued()) wait_for_tickets(use);
  }
  void check_has_value() const {
    if (failure_) fail_without_value();
  }

  // For a job of a stream: what it must follow, its own ticket, and its failure to fill the storage. The
  // first returns its size, unless another job holds it already.
  size_t add_awaited(Tickets& tickets, Use use);
  void note_queued(Ticket ticket, Use use);
  void note_failure(std::exception_ptr failure) { failure_ = std::move(failure); }
  // For the block tracker.
  void note_use() const;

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

  // The jobs on streams that use it, and may not be done.
  struct Queued {
    Ticket write;
    Tickets reads;

    bool is_done() const { return write.is_done() && std::ranges::all_of(reads, &Ticket::is_done); }
  };

  bool is_queued() const { return is_queued_.load(std::memory_order_acquire); }
  void wait_for_tickets(Use use);
  [[noreturn]] void fail_without_value() const;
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

  std::atomic<bool> is_queued_{false};  // While it is set, `failure_` is the jobs' alone.

  SpinLock lock_;  // For all below.
  std::unique_ptr<Queued> queued_;
  std::vector<User> more_users_;
  Ref<Keepsake> keepsake_;
};

}  // namespace glassine
