// Ends the process when a call into MPI, which cannot be interrupted, will never return.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/distributed/peers.h"

namespace glassine::distributed {

class Watchdog {
 public:
  // `chore` runs on its thread now and then, and more often for as long as it returns true.
  Watchdog(int rank, std::function<bool()> chore);
  ~Watchdog();

  void set_peers(int rank, std::vector<Peer> peers);
  void wake() { changed_.notify_one(); }

  // Surrounds a call that needs those ranks.
  class Watch {
   public:
    Watch(Watchdog& watchdog, std::string_view call, std::span<const int> ranks);
    ~Watch();
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

   private:
    friend class Watchdog;
    Watchdog& watchdog_;
    std::string_view call_;
    std::span<const int> ranks_;
    Clock::time_point start_ = Clock::now();
  };

 private:
  void patrol();
  std::string reason_to_end() const;

  std::function<bool()> chore_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int rank_;
  std::vector<Peer> peers_;
  const Watch* watch_ = nullptr;
  bool is_stopping_ = false;
  std::thread thread_{&Watchdog::patrol, this};
};

}  // namespace glassine::distributed
