#include "base/fail.h"
#include "glassine/profiler.h"

namespace glassine::profiler {
namespace {

// Far beyond any job, and small enough that sums cannot overflow.
constexpr int64_t kMostSteps = int64_t{1} << 60;

void require_steps(std::string_view name, int64_t value, int64_t least) {
  if (value >= least && value <= kMostSteps) return;
  fail({.op = "schedule",
        .arg = name,
        .got = std::to_string(value),
        .wanted = fmt::format("a whole number from {} to 2^60", least)});
}

}  // namespace

Action Schedule::operator()(int64_t step) const {
  require_steps("wait", wait, 0);
  require_steps("warmup", warmup, 0);
  require_steps("active", active, 1);
  require_steps("repeat", repeat, 0);
  require_steps("skip_first", skip_first, 0);
  require_steps("step", step, 0);
  if (step < skip_first) return Action::none;
  const int64_t position = step - skip_first + (skip_first_wait ? wait : 0), length = wait + warmup + active;
  if (repeat > 0 && position / length >= repeat) return Action::none;
  const int64_t phase = position % length;
  if (phase < wait) return Action::none;
  if (phase < wait + warmup) return Action::warmup;
  return phase < length - 1 ? Action::record : Action::record_and_save;
}

}  // namespace glassine::profiler
