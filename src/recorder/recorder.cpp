// The way of an event into its thread's ring.
#include "recorder/recorder.h"

#include "glassine/recorder.h"
#include "recorder/calibration.h"
#include "recorder/events.h"
#include "recorder/process.h"

namespace glassine::recorder {
namespace {

bool is_ring_current(uint64_t ticks) noexcept {
  return this_thread.session == gate.session.load(std::memory_order_relaxed) &&
         ticks < gate.expires.load(std::memory_order_relaxed);
}

// Without the lock, since every event of a warm-up or a delay comes here.
bool is_wanted_yet() noexcept {
  const int64_t begin_ns = gate.begin_ns.load(std::memory_order_relaxed);
  return begin_ns == 0 || (begin_ns != INT64_MAX && monotonic_ns() >= begin_ns);
}

[[gnu::noinline]] bool record_slowly(SiteId site, uint64_t ticks, uint64_t value,
                                     Arguments arguments) noexcept {
  const auto id = static_cast<uint32_t>(site);
  const auto try_push = [&] {
    if (value < format::kOverflow)
      return this_thread.ring.try_push(arguments, format::Slot{ticks, id, static_cast<uint32_t>(value)});
    return this_thread.ring.try_push(arguments, format::Slot{ticks, id, format::kOverflow},
                                     format::Slot{value, format::kArgumentSite, format::kOverflowKey});
  };
  if (!is_wanted_yet()) return false;
  const Locked process;
  for (const bool is_full : {false, true}) {
    const Process::Room room = process->make_room(is_full);
    if (room == Process::Room::not_recording) return false;
    if (room == Process::Room::made && try_push()) return true;
  }
  process->count_dropped_event();
  return true;
}

[[gnu::always_inline]] inline bool record(SiteId site, uint64_t ticks, uint64_t value, uint64_t latest_ticks,
                                          Arguments arguments) noexcept {
  if (site == SiteId::none) return false;
  const format::Slot slot{ticks, static_cast<uint32_t>(site), static_cast<uint32_t>(value)};
  if (value < format::kOverflow && is_ring_current(latest_ticks) &&
      this_thread.ring.try_push(arguments, slot)) [[likely]] {
    return true;
  }
  return record_slowly(site, ticks, value, arguments);
}

// Reads of the counter are not ordered, and two cores can differ by a few ticks.
uint64_t duration(uint64_t start, uint64_t end) noexcept { return end > start ? end - start : 0; }

}  // namespace

bool finish_span(SiteId site, uint64_t start) noexcept {
  const uint64_t end = now();
  return record(site, start, duration(start, end), end, {});
}

bool finish_span(SiteId site, uint64_t start, Arguments arguments) noexcept {
  return record_span(site, start, now(), arguments);
}

bool record_span(SiteId site, uint64_t start, uint64_t end, Arguments arguments) noexcept {
  return record(site, start, duration(start, end), end, arguments);
}

bool record_moment(SiteId site, uint64_t value, Arguments arguments) noexcept {
  const uint64_t ticks = now();
  return record(site, ticks, value, ticks, arguments);
}

bool mark_step(SiteId site, uint64_t number, uint64_t ticks) noexcept {
  if (!enabled() || !is_wanted_yet()) return false;
  if (!is_ring_current(now())) Locked()->make_room(false);
  const uint64_t latest_ticks = now();
  return record(site, ticks != 0 ? ticks : latest_ticks, number, latest_ticks, {});
}

void end_step(StepSource source) noexcept {
  // Marks carry their number, so that a dropped or unrecorded one does not shift the steps after it.
  const uint64_t number = gate.steps[static_cast<size_t>(source)].fetch_add(1, std::memory_order_relaxed);
  const SiteId site = source == StepSource::program ? kProgramStepSite : kOptimizerStepSite;
  const bool is_marked = mark_step(site, number);
  if (!gate.selects_steps.load(std::memory_order_relaxed)) return;
  Locked()->choose();
  // The end of the step before a window is the beginning of its first.
  if (!is_marked) mark_step(site, number);
}

}  // namespace glassine::recorder

void glassine_end_step() { glassine::recorder::end_step(glassine::recorder::StepSource::program); }

int glassine_is_recording() {
  return glassine::recorder::enabled() && glassine::recorder::is_wanted_yet() ? 1 : 0;
}
