#include "recorder/host_sampler.h"

#include "base/blocked_signals.h"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "recorder/host_meter.h"

namespace glassine::recorder {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

constexpr nanoseconds kPeriod = std::chrono::milliseconds(20);
constexpr int kPeriodPerCost = 25;

int64_t now_ns() { return nanoseconds(Clock::now().time_since_epoch()).count(); }

nanoseconds thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

}  // namespace

struct HostSampler::State {
  HostMeter meter;
  OnSample on_sample;
  pid_t owner = ::getpid();
  std::mutex mutex;
  std::condition_variable stop_asked;
  bool is_stopping = false;
  std::thread thread;

  void run(const HostSample& first) noexcept try {
    ::pthread_setname_np(::pthread_self(), "glassine-host");
    on_sample(first);
    Clock::time_point next = Clock::now() + kPeriod;
    for (bool is_last = false; !is_last;) {
      {
        std::unique_lock lock(mutex);
        is_last = stop_asked.wait_until(lock, next, [this] { return is_stopping; });
      }
      const nanoseconds cpu_before = thread_cpu_time();
      on_sample(meter.measure(now_ns()));
      const nanoseconds period = std::max(kPeriod, (thread_cpu_time() - cpu_before) * kPeriodPerCost);
      next = std::max(next + period, Clock::now() + kPeriod / 2);
    }
  } catch (...) {
    return;  // A fault in sampling must not stop the job.
  }
};

HostSampler::HostSampler(std::vector<HostKind> kinds, int pid, bool with_descendants, OnValue on_value)
    : HostSampler(std::move(kinds), pid, with_descendants,
                  OnSample([on_value = std::move(on_value)](const HostSample& sample) {
                    for (size_t index = 0; index < sample.size(); ++index) {
                      const HostSeries& series = kHostSeries[index];
                      if (sample[index]) on_value(series.group(), series.name, series.unit, *sample[index]);
                    }
                  })) {}

HostSampler::HostSampler(std::vector<HostKind> kinds, int pid, bool with_descendants, OnSample on_sample)
    : state_(new State{HostMeter({std::move(kinds), pid, with_descendants}), std::move(on_sample)}) {
  // On this thread, so that all that the caller does next is counted.
  const HostSample first = state_->meter.measure(now_ns());
  // A thread inherits its maker's mask, so it never has a moment in which it could take the job's signals.
  const BlockedSignals blocked;
  state_->thread = std::thread([state = state_.get(), first] { state->run(first); });
}

HostSampler::~HostSampler() {
  if (state_->owner != ::getpid()) {
    [[maybe_unused]] const State* abandoned = state_.release();  // Its lock may be held for ever.
    return;
  }
  {
    const std::lock_guard lock(state_->mutex);
    state_->is_stopping = true;
  }
  state_->stop_asked.notify_one();
  state_->thread.join();
}

}  // namespace glassine::recorder
