// The process-wide state: which recording takes the events, which ring each thread holds, and what happens to
// both when a thread exits, the process forks or the process exits.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <list>
#include <map>
#include <mutex>

#include "recorder/series.h"

namespace glassine::recorder {

// A thread keeps its ring mapped until it next records, so a file can be closed without waiting for anyone.
struct Lease {
  Mapping memory;
  uint64_t session;
};

struct ThreadState {
  Ring ring;
  uint64_t session = 0;  // In which the ring was lent.
  Lease* lease = nullptr;
};
[[gnu::visibility("hidden"),
  gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState this_thread;

// What threads read without the lock.
struct Gate {
  std::atomic<uint64_t> session{1};           // Changes whenever a file is closed.
  std::atomic<uint64_t> expires{UINT64_MAX};  // From these ticks on, an event must look at the time.
  std::atomic<int64_t> begin_ns{INT64_MAX};   // No event is wanted before this.
  std::atomic<uint64_t> active_id{0};         // Of the recording that takes the events.
  std::atomic<bool> selects_steps{false};
  std::atomic<uint32_t> forks{0};  // Rises in a forked child, and is cheaper to ask for than the process id.
  std::array<std::atomic<uint64_t>, 2> steps{};  // Marks so far, by StepSource.
};
[[gnu::visibility("hidden")]] extern constinit Gate gate;

class Process {
 public:
  // The id of the recording that `start` begins. Newer ones have larger ids.
  static constexpr uint64_t kLifelong = 1;

  Process();

  Series& add(uint64_t id, const Settings& settings);
  uint64_t new_id() { return ++last_id_; }
  Series* find(uint64_t id);
  Outcome remove(uint64_t id);
  Series* active() { return active_; }
  void set_paused(bool paused) noexcept;

  // Gives the events to the newest recording that wants them.
  void choose() noexcept;
  // Throws if the active recording's file cannot be begun.
  Capture& open_capture();

  enum class Room : uint8_t { made, none, not_recording };
  // Leaves the calling thread with a ring of the right file, drained if it `is_full`.
  Room make_room(bool is_full) noexcept;
  void count_dropped_event() noexcept;

  SiteId intern(std::string encoded);
  // Goes into the open file and every later one.
  void note(const std::string& key, const std::string& value);

 private:
  friend class Locked;
  friend struct Lifecycle;

  bool meet_deadlines() noexcept;
  bool try_to_open() noexcept;
  void close_file() noexcept;
  void give_back_ring() noexcept;

  std::mutex mutex_;
  Sites sites_;
  Notes notes_;
  format::ClockSample origin_{};
  std::map<uint64_t, Series> recordings_;
  Series* active_ = nullptr;
  uint64_t last_id_ = kLifelong;
  std::list<Lease> leases_;
  pthread_key_t thread_exit_key_{};
  int64_t next_open_attempt_ns_ = 0;
  bool paused_ = false, warned_of_failure_ = false;
};

// Takes the lock, and hides our system calls from the job: it keeps its errno and is not cancelled in them.
class Locked {
 public:
  Locked();
  ~Locked();
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

  Process* operator->() const { return &process_; }

 private:
  int error_number_ = errno, cancel_state_ = 0;
  Process& process_;
};

// Records a step's mark. Opening a file comes before the clock is read, and so is no part of the next step.
bool mark_step(SiteId site, uint64_t number, uint64_t ticks = 0) noexcept;

}  // namespace glassine::recorder
