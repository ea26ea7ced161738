#include "recorder/process.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ranges>

#include "base/fail.h"
#include "recorder/calibration.h"

namespace glassine::recorder {
namespace {

constexpr int64_t kOpenRetryNs = 1'000'000'000;
// The counter's rate is known only roughly, so a far deadline is approached in short strides.
constexpr int64_t kLongestStrideNs = 100'000'000;

// Never destroyed: other threads and static destructors may record while the process exits.
Process& process() {
  static auto* const instance = new Process;
  return *instance;
}

int64_t steps_ended() noexcept {
  const uint64_t by_program = gate.steps[static_cast<size_t>(StepSource::program)];
  return static_cast<int64_t>(by_program > 0 ? by_program
                                             : gate.steps[static_cast<size_t>(StepSource::optimizer)].load());
}

void warn_not_recorded(const std::exception& error) noexcept {
  std::fprintf(stderr, "glassine: warning: %s; the program goes on without being recorded\n", error.what());
}

}  // namespace

constinit thread_local ThreadState this_thread;
constinit Gate gate;
std::atomic<uint32_t> detail::features{0};

Locked::Locked() : process_(process()) {
  ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  process_.mutex_.lock();
}

Locked::~Locked() {
  process_.mutex_.unlock();
  ::pthread_setcancelstate(cancel_state_, nullptr);
  errno = error_number_;
}

Process::Process() {
  detail::use_counter = counter_is_safe();
  origin_ = sample_clocks();
}

Series& Process::add(uint64_t id, const Settings& settings) {
  if (!settings.allow_counter && detail::use_counter) {
    detail::use_counter = false;
    origin_ = sample_clocks();
  }
  wait_for_rate(origin_);
  if (settings.window.selects_steps()) gate.selects_steps = true;
  Series& series = recordings_.try_emplace(id, settings).first->second;
  choose();
  return series;
}

Series* Process::find(uint64_t id) {
  const auto found = recordings_.find(id);
  return found == recordings_.end() ? nullptr : &found->second;
}

Outcome Process::remove(uint64_t id) {
  const auto entry = recordings_.extract(id);
  if (entry.empty()) return {};
  choose();
  return entry.mapped().outcome();
}

void Process::set_paused(bool paused) noexcept {
  paused_ = paused;
  choose();
}

void Process::choose() noexcept {
  Series *chosen = nullptr, *rehearsal = nullptr;
  uint64_t chosen_id = 0;
  for (auto& [id, series] : recordings_) {
    if (!series.wants(steps_ended())) continue;
    (series.is_rehearsal() ? rehearsal : chosen) = &series;
    if (chosen == &series) chosen_id = id;
  }
  gate.active_id = chosen_id;
  if (chosen != active_) {
    if (active_ != nullptr) {
      close_file();
      active_->note_gap();
    }
    active_ = chosen;
    next_open_attempt_ns_ = 0;
  }
  gate.begin_ns = chosen != nullptr ? chosen->settings().window.begin_ns : INT64_MAX;
  const Series* instrumented = paused_ ? nullptr : chosen != nullptr ? chosen : rehearsal;
  detail::features =
      instrumented != nullptr ? static_cast<uint32_t>(features_of(instrumented->settings().contents)) : 0;
}

Capture& Process::open_capture() {
  if (active_->capture() == nullptr) {
    active_->delete_old_files([&](uint64_t session) {
      for (const Lease& lease : leases_) {
        if (lease.session == session) detach_from_file(lease.memory);
      }
    });
    active_->open(gate.session, notes_, origin_, sites_);
  }
  return *active_->capture();
}

Process::Room Process::make_room(bool is_full) noexcept {
  if (!meet_deadlines()) return Room::not_recording;
  if (this_thread.session != gate.session) give_back_ring();
  if (this_thread.ring && is_full) active_->capture()->drain(this_thread.ring);
  if (active_->is_file_full()) close_file();
  if (!try_to_open()) {
    return Room::none;
  }
  const int64_t deadline_ns = active_->deadline_ns();
  gate.expires =
      deadline_ns == INT64_MAX
          ? UINT64_MAX
          : ticks_after(std::clamp<int64_t>(deadline_ns - monotonic_ns(), 0, kLongestStrideNs), origin_);
  if (this_thread.ring) return Room::made;

  Capture& capture = *active_->capture();
  try {
    if (Mapping memory = capture.acquire_ring()) {
      Lease& lease = leases_.emplace_back(Lease{std::move(memory), gate.session});
      this_thread = {.ring = capture.ring_in(lease.memory), .session = lease.session, .lease = &lease};
      ::pthread_setspecific(thread_exit_key_, &lease);
      return Room::made;
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): counted below.
  }
  return Room::none;
}

void Process::count_dropped_event() noexcept {
  if (Capture* capture = active_->capture()) {
    capture->count_dropped(1);
  } else {
    active_->count_lost_event();
  }
}

SiteId Process::intern(std::string encoded) {
  const SiteId id = sites_.intern(std::move(encoded));
  if (active_ != nullptr && active_->capture() != nullptr) active_->capture()->write_new_sites();
  return id;
}

void Process::note(const std::string& key, const std::string& value) {
  notes_[key] = value;
  if (active_ != nullptr && active_->capture() != nullptr) active_->capture()->write_notes({{key, value}});
}

// False if no recording wants an event at this time.
bool Process::meet_deadlines() noexcept {
  if (active_ == nullptr) return false;
  const int64_t now_ns = monotonic_ns();
  if (now_ns >= active_->settings().window.end_ns) {
    active_->end();
    choose();
  } else if (now_ns >= active_->deadline_ns()) {
    close_file();
  }
  return active_ != nullptr && now_ns >= active_->settings().window.begin_ns;
}

bool Process::try_to_open() noexcept {
  if (active_->capture() != nullptr) return true;
  if (monotonic_ns() < next_open_attempt_ns_) return false;
  try {
    open_capture();
    return true;
  } catch (const std::exception& error) {
    if (!warned_of_failure_) warn_not_recorded(error);
    warned_of_failure_ = true;
    next_open_attempt_ns_ = monotonic_ns() + kOpenRetryNs;
    active_->note_gap();
    return false;
  }
}

void Process::close_file() noexcept {
  // Moved to a chunk, this thread's last events get a checksum too. Other threads' stay in their rings.
  give_back_ring();
  if (Capture* capture = active_->capture()) {
    for (const Lease& lease : leases_) {
      if (lease.session == gate.session) capture->look_for_work(capture->ring_in(lease.memory));
    }
  }
  ++gate.session;
  active_->close();
}

void Process::give_back_ring() noexcept {
  Lease* lease = this_thread.lease;
  if (lease == nullptr) return;
  this_thread = {};
  if (lease->session == gate.session) active_->capture()->release_ring(std::move(lease->memory));
  leases_.remove_if([&](const Lease& other) { return &other == lease; });
}

struct Lifecycle {
  static void on_thread_exit(void* /*lease*/) { Locked()->give_back_ring(); }

  // The forking thread holds the lock, so the sites are whole. The files and rings are still the parent's.
  static void on_fork_in_child() {
    Process& state = process();
    ++gate.forks;
    this_thread = {};
    state.leases_.clear();
    state.active_ = nullptr;
    std::erase_if(state.recordings_, [](const auto& entry) { return entry.first != Process::kLifelong; });
    for (Series& series : std::views::values(state.recordings_)) series.forget_files();
    ++gate.session;
    for (std::atomic<uint64_t>& count : gate.steps) count = 0;
    state.choose();
    state.mutex_.unlock();
  }

  static void on_load() {
    int status = ::pthread_key_create(&process().thread_exit_key_, on_thread_exit);
    if (status == 0) {
      status = ::pthread_atfork([] { process().mutex_.lock(); }, [] { process().mutex_.unlock(); },
                                on_fork_in_child);
    }
    const std::optional<Settings> settings = settings_from_environment();
    if (!settings) return;
    if (status != 0) fail_system("cannot watch for forks and thread exits", status);
    start(*settings);
  }

  static void on_process_exit() {
    Process& state = process();
    // A signal handler may call exit() while its own thread holds the lock, so the wait is bounded.
    std::unique_lock lock(state.mutex_, std::defer_lock);
    for (int attempt = 0; !lock.try_lock(); ++attempt) {
      if (attempt == 10'000) return;
      ::usleep(100);
    }
    if (state.active_ == nullptr) return;
    // Later events have no capture, so that none is left open.
    for (Series& series : std::views::values(state.recordings_)) series.end();
    state.choose();
  }
};

namespace {

[[gnu::constructor]] void on_load() {
  try {
    Lifecycle::on_load();
  } catch (const std::exception& error) {
    warn_not_recorded(error);
  }
}

[[gnu::destructor]] void on_process_exit() { Lifecycle::on_process_exit(); }

}  // namespace
}  // namespace glassine::recorder
