// Ties the ticks of `now()` to real time.
#pragma once

#include "recorder/format.h"

namespace glassine::recorder {

// The kernel keeps time by the counter only after checking that it is steady and equal on all cores.
bool counter_is_safe();

format::ClockSample sample_clocks() noexcept;

}  // namespace glassine::recorder
