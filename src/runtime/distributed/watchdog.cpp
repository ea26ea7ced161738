#include "runtime/distributed/watchdog.h"

#include <fmt/core.h>
#include <unistd.h>

namespace glassine::distributed {

Watchdog::Watchdog(int rank, std::function<bool()> chore) : chore_(std::move(chore)), rank_(rank) {}

Watchdog::~Watchdog() {
  std::unique_lock guard(mutex_);
  is_stopping_ = true;
  guard.unlock();
  wake();
  thread_.join();
}

void Watchdog::set_peers(int rank, std::vector<Peer> peers) {
  const std::lock_guard guard(mutex_);
  rank_ = rank;
  peers_ = std::move(peers);
}

Watchdog::Watch::Watch(Watchdog& watchdog, std::string_view call, std::span<const int> ranks)
    : watchdog_(watchdog), call_(call), ranks_(ranks) {
  const std::lock_guard guard(watchdog.mutex_);
  watchdog.watch_ = this;
}

Watchdog::Watch::~Watch() {
  const std::lock_guard guard(watchdog_.mutex_);
  watchdog_.watch_ = nullptr;
}

std::string Watchdog::reason_to_end() const {
  if (!watch_) return {};
  for (const int rank : watch_->ranks_) {
    if (peers_[rank].has_ended(peers_[rank_])) return say_ended(rank_, watch_->call_, rank);
  }
  return Clock::now() - watch_->start_ > timeout() ? say_late(rank_, watch_->call_, "the other ranks") : "";
}

void Watchdog::patrol() {
  using namespace std::chrono_literals;
  pthread_setname_np(pthread_self(), "watchdog");
  for (;;) {
    const bool is_busy = chore_();
    std::unique_lock guard(mutex_);
    if (!is_stopping_) changed_.wait_for(guard, is_busy ? 200us : 50ms);
    if (is_stopping_) return;
    if (const std::string reason = reason_to_end(); !reason.empty()) {
      // The launcher then ends the other ranks.
      fmt::print(stderr, "glassine: {}\n", reason);
      _exit(1);
    }
  }
}

}  // namespace glassine::distributed
