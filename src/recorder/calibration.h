// Ties the ticks of `now()` to real time.
#pragma once

#include "recorder/clock.h"
#include "recorder/format.h"

namespace glassine::recorder {

// The kernel keeps time by the counter only after checking that it is steady and equal on all cores.
bool counter_is_safe();

format::ClockSample sample_clocks() noexcept;

// Waits until a millisecond has passed since `origin`, after which any sample gives the counter's rate to a
// few parts in 100,000. Waiting as a recording starts keeps the wait out of the job's first span.
void wait_for_rate(const format::ClockSample& origin) noexcept;

// What `now()` will read in `ns`.
uint64_t ticks_after(int64_t ns, const format::ClockSample& origin) noexcept;

inline int64_t monotonic_ns() noexcept { return static_cast<int64_t>(detail::monotonic_ns()); }

}  // namespace glassine::recorder
