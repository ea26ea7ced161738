#include "runtime/tensor/storage.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "base/fail.h"
#include "runtime/memory/labels.h"

namespace glassine {

Storage::Storage(size_t bytes, PendingWork& producer, int32_t slot)
    : bytes_(bytes), producer_(&producer), first_user_(&producer), first_slot_(slot) {}

Storage::Storage(std::byte* data, std::shared_ptr<void> owner, bool read_only)
    : data_(data), owner_(std::move(owner)), exposures_(1), read_only_(read_only) {}

void Storage::fail_without_value() const {
  try {
    std::rethrow_exception(failure_);
  } catch (const std::exception& cause) {
    fail(ErrorKind::state,
         fmt::format("this tensor has no value, because the work that makes it failed: {}", cause.what()));
  }
}

size_t Storage::add_awaited(Tickets& tickets, Use use) {
  if (!is_queued()) return bytes_;
  const std::lock_guard guard(lock_);
  add_ticket(tickets, queued_->write);
  for (const Ticket& ticket : queued_->reads) {
    if (use == Use::write) add_ticket(tickets, ticket);
  }
  return queued_->is_done() ? bytes_ : 0;
}

void Storage::note_queued(Ticket ticket, Use use) {
  const std::lock_guard guard(lock_);
  if (!queued_) queued_ = std::make_unique<Queued>();
  if (use == Use::write) *queued_ = {ticket};
  if (use == Use::read) add_ticket(queued_->reads, ticket);
  is_queued_.store(true, std::memory_order_release);
}

void Storage::wait_for_tickets(Use use) {
  std::unique_lock guard(lock_);
  const Queued queued = *queued_;
  guard.unlock();
  queued.write.wait();
  for (const Ticket& ticket : use == Use::write ? queued.reads : Tickets()) ticket.wait();
  guard.lock();
  if (queued_->is_done()) is_queued_.store(false, std::memory_order_release);
  guard.unlock();
  check_has_value();
}

void Storage::note_use() const {
  if (const memory::Label* label = block_.label()) label->note_use();
}

void Storage::complete_users(const PendingWork* self) {
  complete_writer(self);
  if (PendingWork* first = first_user_.load(std::memory_order_acquire); first && first != self)
    first->complete();
  if (!has_more_users_.load(std::memory_order_acquire)) return;
  std::unique_lock guard(lock_);
  const std::vector<User> users = more_users_;
  guard.unlock();
  for (const User& user : users) {
    if (user.work != self) user.work->complete();
  }
}

void Storage::enlist(PendingWork& user, int32_t slot) {
  if (PendingWork* none = nullptr; first_user_.compare_exchange_strong(none, &user)) {
    first_slot_ = slot;
    return;
  }
  const std::lock_guard guard(lock_);
  more_users_.push_back({&user, slot});
  has_more_users_ = true;
}

void Storage::dismiss(const PendingWork& user) {
  if (first_user_.load(std::memory_order_relaxed) == &user)
    return first_user_.store(nullptr, std::memory_order_release);
  const std::lock_guard guard(lock_);
  std::erase_if(more_users_, [&](const User& other) { return other.work == &user; });
  has_more_users_ = !more_users_.empty();
}

int32_t Storage::slot_among_more(const PendingWork& user) {
  const std::lock_guard guard(lock_);
  const auto found = std::ranges::find(more_users_, &user, &User::work);
  return found == more_users_.end() ? -1 : found->slot;
}

void Storage::fulfil(memory::Block block) {
  block_ = std::move(block);
  data_ = block_.data();
  clear_producer();
}

void Storage::abandon(std::exception_ptr failure) {
  failure_ = std::move(failure);
  clear_producer();
}

std::shared_ptr<void> Storage::expose(const Ref<Storage>& storage) {
  storage->prepare_write();
  std::unique_lock guard(storage->lock_);
  const Ref<Keepsake> keepsake =
      storage->keepsake_ && !storage->keepsake_->has_one_owner() ? storage->keepsake_ : Ref<Keepsake>();
  guard.unlock();
  if (keepsake) {
    auto copy = Ref<Storage>::make(storage->bytes_);
    std::memcpy(copy->data(), storage->data(), storage->bytes_);
    guard.lock();
    if (!keepsake->copy) {
      keepsake->version = storage->version();
      keepsake->copy = std::move(copy);
    }
    storage->keepsake_ = {};
    guard.unlock();
  }
  ++storage->exposures_;
  return {storage.get(), [storage](void*) { --storage->exposures_; }};
}

Ref<Storage::Keepsake> Storage::keepsake() {
  const std::lock_guard guard(lock_);
  if (!keepsake_) keepsake_ = Ref<Keepsake>::make();
  return keepsake_;
}

}  // namespace glassine
