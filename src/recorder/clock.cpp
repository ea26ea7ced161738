#include "recorder/clock.h"

#include <ctime>

#include "base/fail.h"
#include "base/files.h"
#include "recorder/calibration.h"

namespace glassine::recorder {
namespace {

int64_t read_ns(clockid_t clock) noexcept {
  timespec time{};
  ::clock_gettime(clock, &time);
  return time.tv_sec * int64_t{1'000'000'000} + time.tv_nsec;
}

}  // namespace

bool detail::use_counter = false;

uint64_t detail::monotonic_ns() noexcept { return read_ns(CLOCK_MONOTONIC); }

bool counter_is_safe() {
  try {
    const std::string source = read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    return source == std::string(detail::kCounterName) + '\n';
  } catch (const Error&) {
    return false;
  }
}

format::ClockSample sample_clocks() noexcept {
  // An interrupt between the reads would skew the sample, so keep the quickest of a few.
  format::ClockSample best{};
  uint64_t shortest = UINT64_MAX;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const uint64_t before = now();
    const int64_t monotonic_ns = read_ns(CLOCK_MONOTONIC);
    const uint64_t took = now() - before;
    if (took >= shortest) continue;
    shortest = took;
    const uint64_t ticks = detail::use_counter ? before + took / 2 : monotonic_ns;
    best = {.ticks = ticks, .monotonic_ns = monotonic_ns, .unix_ns = read_ns(CLOCK_REALTIME)};
  }
  return best;
}

void wait_for_rate(const format::ClockSample& origin) noexcept {
  const timespec pause{.tv_nsec = 1'000'000};
  while (read_ns(CLOCK_MONOTONIC) - origin.monotonic_ns < pause.tv_nsec) ::nanosleep(&pause, nullptr);
}

uint64_t ticks_after(int64_t ns, const format::ClockSample& origin) noexcept {
  const uint64_t ticks = now();
  const double rate =
      static_cast<double>(ticks - origin.ticks) / static_cast<double>(monotonic_ns() - origin.monotonic_ns);
  return ticks + static_cast<uint64_t>(rate * static_cast<double>(ns));
}

}  // namespace glassine::recorder
