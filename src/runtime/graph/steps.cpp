#include "runtime/graph/steps.h"

#include <utility>
#include <vector>

namespace glassine::graph {
namespace {

// Never destroyed, since it may belong to an interpreter.
const std::function<void(recorder::StepSource)>* step_listener = nullptr;
thread_local std::vector<recorder::StepSource> untold_steps;

}  // namespace

void set_step_listener(std::function<void(recorder::StepSource)> listener) {
  step_listener = new auto(std::move(listener));
}

void note_untold_step(recorder::StepSource source) {
  if (step_listener) untold_steps.push_back(source);
}

void tell_steps() {
  if (!step_listener) return;
  for (const recorder::StepSource source : std::exchange(untold_steps, {})) (*step_listener)(source);
}

}  // namespace glassine::graph
