#include "recorder/control.h"

#include <utility>

#include "recorder/process.h"

namespace glassine::recorder {
namespace {

std::atomic<void (*)(Feature)> listener{nullptr};

void tell_listener(Feature features) {
  if (const auto listen = listener.load()) listen(features);
}

}  // namespace

bool start(const Settings& settings) {
  const Locked process;
  if (process->find(Process::kLifelong) != nullptr) return false;
  process->add(Process::kLifelong, settings);
  return true;
}

void set_enabled(bool enabled) noexcept { Locked()->set_paused(!enabled); }

void set_listener(void (*listen)(Feature)) noexcept { listener = listen; }

Recording::Recording(const Settings& settings) {
  tell_listener(features_of(settings.contents));
  const Locked process;
  const bool is_rehearsal = settings.folder.empty();
  took_over_ = !is_rehearsal && process->active() != nullptr;
  id_ = process->new_id();
  process->add(id_, settings);
  try {
    if (is_rehearsal) return;
    process->open_capture();
    process->make_room(false);  // So that this thread's first step does not pay for its ring.
  } catch (const std::exception&) {
    process->remove(id_);
    throw;
  }
}

Recording::~Recording() {
  try {
    finish();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): only the unwanted outcome is lost.
  }
}

void Recording::begin_step(uint64_t number, uint64_t ticks) const noexcept {
  if (id_ != 0 && id_ == gate.active_id.load(std::memory_order_relaxed))
    mark_step(kProfilerStepSite, number, ticks);
}

void Recording::note(const std::string& key, const std::string& value) const {
  const Locked process;
  if (Series* series = process->find(id_)) series->note(key, value);
}

Outcome Recording::finish() {
  if (id_ == 0) return {};
  Outcome outcome = Locked()->remove(std::exchange(id_, 0));
  tell_listener(Feature::steps);
  return outcome;
}

}  // namespace glassine::recorder
