// The process-wide state: which capture is open, which ring each thread holds, and what happens to both
// when a thread exits, the process forks or the process exits.
#include "recorder/recorder.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "glassine/recorder.h"
#include "recorder/calibration.h"
#include "recorder/capture.h"

namespace glassine::recorder {
namespace {

struct Process {
  std::mutex mutex;  // Guards all but `steps`.
  Sites sites;
  std::optional<Settings> settings;  // Set from `start` on, unless the capture could not be begun.
  format::ClockSample origin{};
  std::optional<Capture> capture;  // Opened by the first event, so that idle processes leave no file.
  pthread_key_t thread_exit_key{};
  std::array<std::atomic<uint64_t>, 2> steps{};  // Marks so far, by StepSource.
};

// Never destroyed: other threads and static destructors may record while the process exits.
Process& process() {
  static auto* const instance = new Process;
  return *instance;
}

constinit thread_local Ring thread_ring;

// Takes the lock, and hides our system calls from the job: it keeps its errno and is not cancelled in them.
class Locked {
 public:
  Locked() { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_); }
  ~Locked() {
    ::pthread_setcancelstate(cancel_state_, nullptr);
    errno = error_number_;
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  int error_number_ = errno, cancel_state_ = 0;
  std::lock_guard<std::mutex> guard_{process().mutex};
};

void give_up(const std::exception& error) noexcept {
  detail::recording = false;
  std::fprintf(stderr, "glassine: warning: %s; the program goes on without being recorded\n", error.what());
}

// Leaves the calling thread with an empty ring, or counts one event as dropped and returns false.
[[gnu::cold]] bool make_room() noexcept {
  const Locked locked;
  Process& state = process();
  if (!state.settings) return false;
  try {
    if (!state.capture) state.capture.emplace(*state.settings, state.origin, state.sites);
    if (thread_ring) {
      state.capture->drain(thread_ring);
      return true;
    }
    thread_ring = state.capture->acquire_ring();
  } catch (const std::exception& error) {
    if (!state.capture) {
      state.settings.reset();
      give_up(error);
      return false;
    }
  }
  if (!thread_ring) {
    state.capture->count_dropped(1);
    return false;
  }
  ::pthread_setspecific(state.thread_exit_key, &thread_ring);
  return true;
}

[[gnu::noinline]] void record_slowly(SiteId site, uint64_t ticks, uint64_t value) noexcept {
  const auto id = static_cast<uint32_t>(site);
  const auto try_push = [&] {
    if (value < format::kOverflow)
      return thread_ring.try_push(format::Slot{ticks, id, static_cast<uint32_t>(value)});
    return thread_ring.try_push(format::Slot{ticks, id, format::kOverflow},
                                format::Slot{value, format::kArgumentSite, format::kOverflowKey});
  };
  if (!try_push() && make_room()) try_push();
}

template <class Encode>
SiteId intern_site(const Encode& encode) noexcept {
  try {
    std::string encoded = encode();
    const Locked locked;
    Process& state = process();
    const SiteId id = state.sites.intern(std::move(encoded));
    if (state.capture) state.capture->write_new_sites();
    return id;
  } catch (const std::exception&) {
    return SiteId::none;
  }
}

void on_thread_exit(void* /*ring*/) {
  const Locked locked;
  if (thread_ring) process().capture->release_ring(std::exchange(thread_ring, {}));
}

// The forking thread holds the lock, so the sites are whole. The rings are still the parent's.
void on_fork_in_child() {
  Process& state = process();
  thread_ring = {};
  state.capture.reset();
  for (std::atomic<uint64_t>& count : state.steps) count = 0;
  state.mutex.unlock();
}

[[gnu::constructor]] void on_load() {
  try {
    Process& state = process();
    int status = ::pthread_key_create(&state.thread_exit_key, on_thread_exit);
    if (status == 0) {
      status = ::pthread_atfork([] { process().mutex.lock(); }, [] { process().mutex.unlock(); },
                                on_fork_in_child);
    }
    const char* folder = ::secure_getenv(format::kFolderVariable);
    if (folder == nullptr || *folder == '\0') return;
    if (status != 0) fail_system("cannot watch for forks and thread exits", status);
    start({.folder = folder});
  } catch (const std::exception& error) {
    give_up(error);
  }
}

[[gnu::destructor]] void on_process_exit() {
  Process& state = process();
  // A signal handler may call exit() while its own thread holds the lock, so the wait is bounded.
  std::unique_lock lock(state.mutex, std::defer_lock);
  for (int attempt = 0; !lock.try_lock(); ++attempt) {
    if (attempt == 10'000) return;
    ::usleep(100);
  }
  if (!state.capture) return;
  // Moved to a chunk, the last events get a checksum too.
  if (thread_ring) state.capture->release_ring(std::exchange(thread_ring, {}));
  state.capture->close();
}

}  // namespace

std::atomic<bool> detail::recording{false};

bool start(Settings settings) {
  GLASSINE_ASSERT(settings.ring_slots >= 2 && settings.ring_slots <= 1U << 24);
  const Locked locked;
  Process& state = process();
  if (state.settings) return false;
  detail::use_counter = settings.allow_counter && counter_is_safe();
  state.origin = sample_origin();
  state.settings = std::move(settings);
  detail::recording = true;
  return true;
}

void set_enabled(bool enabled) noexcept {
  const Locked locked;
  detail::recording = enabled && process().settings.has_value();
}

SiteId kernel_site(const KernelSite& site) noexcept {
  return intern_site([&] { return encode_kernel_site(site); });
}

SiteId host_site(const std::string& category, const std::string& name) noexcept {
  return intern_site([&] { return encode_host_site(category, name); });
}

void finish_span(SiteId site, uint64_t start) noexcept {
  const uint64_t end = now();
  if (site == SiteId::none) return;
  // Reads of the counter are not ordered, and two cores can differ by a few ticks.
  const uint64_t duration = end > start ? end - start : 0;
  const format::Slot slot{start, static_cast<uint32_t>(site), static_cast<uint32_t>(duration)};
  if (duration >= format::kOverflow || !thread_ring.try_push(slot)) record_slowly(site, start, duration);
}

void end_step(StepSource source) noexcept {
  if (!enabled()) return;
  // Marks carry their number, so that a dropped one does not shift the steps after it.
  const uint64_t number =
      process().steps[static_cast<size_t>(source)].fetch_add(1, std::memory_order_relaxed);
  record_slowly(Sites::step_site(source), now(), number);
}

}  // namespace glassine::recorder

void glassine_end_step() { glassine::recorder::end_step(glassine::recorder::StepSource::program); }

int glassine_is_recording() { return glassine::recorder::enabled() ? 1 : 0; }
