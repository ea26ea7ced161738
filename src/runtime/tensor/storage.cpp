#include "runtime/tensor/storage.h"

#include <cstring>
#include <mutex>

#include "base/fail.h"

namespace glassine {

Storage::Storage(size_t bytes) : bytes_(bytes), block_(bytes) { data_ = block_.data(); }

Storage::Storage(size_t bytes, PendingWork& producer) : bytes_(bytes), producer_(&producer) {}

Storage::Storage(std::byte* data, std::shared_ptr<void> owner, bool read_only)
    : data_(data), owner_(std::move(owner)), exposures_(1), read_only_(read_only) {}

void Storage::wait_for_producer() {
  if (PendingWork* producer = producer_.load(std::memory_order_acquire)) producer->complete();
  if (!failure_) return;
  try {
    std::rethrow_exception(failure_);
  } catch (const std::exception& cause) {
    fail(ErrorKind::state,
         fmt::format("this tensor has no value, because the compiled work that makes it failed: {}",
                     cause.what()));
  }
}

void Storage::prepare_write(const PendingWork* self) {
  prepare_read(self);
  SmallVector<User, 1> users;
  {
    const std::lock_guard guard(lock_);
    users = users_;
  }
  for (const User& user : users) {
    if (user.work != self) user.work->complete();
  }
}

void Storage::enlist(PendingWork& user, int32_t slot) {
  const std::lock_guard guard(lock_);
  users_.push_back({&user, slot});
}

void Storage::dismiss(const PendingWork& user) {
  const std::lock_guard guard(lock_);
  users_.erase(std::ranges::find(users_, &user, &User::work) - users_.begin());
}

int32_t Storage::slot_of(const PendingWork& user) {
  const std::lock_guard guard(lock_);
  const User* found = std::ranges::find(users_, &user, &User::work);
  return found == users_.end() ? -1 : found->slot;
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
  std::shared_ptr<Keepsake> keepsake;
  {
    const std::lock_guard guard(storage->lock_);
    keepsake = storage->keepsake_.lock();
  }
  if (keepsake) {
    auto copy = Ref<Storage>::make(storage->bytes_);
    std::memcpy(copy->data(), storage->data(), storage->bytes_);
    const std::lock_guard guard(storage->lock_);
    if (!keepsake->copy) *keepsake = {.copy = std::move(copy), .version = storage->version()};
    storage->keepsake_.reset();
  }
  ++storage->exposures_;
  return {storage.get(), [storage](void*) { --storage->exposures_; }};
}

std::shared_ptr<const Storage::Keepsake> Storage::keepsake() {
  const std::lock_guard guard(lock_);
  std::shared_ptr<Keepsake> keepsake = keepsake_.lock();
  if (!keepsake) keepsake_ = keepsake = std::make_shared<Keepsake>();
  return keepsake;
}

}  // namespace glassine
