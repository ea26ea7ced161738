// Ties the ticks of `now()` to real time.
#pragma once

#include "recorder/format.h"

namespace glassine::recorder {

// The kernel keeps time by the counter only after checking that it is steady and equal on all cores.
bool counter_is_safe();

format::ClockSample sample_clocks() noexcept;

// Samples and waits a millisecond, after which any later sample gives the counter's rate to a few parts in
// 100,000. Waiting here keeps the wait out of the job's first span.
format::ClockSample sample_origin() noexcept;

}  // namespace glassine::recorder
