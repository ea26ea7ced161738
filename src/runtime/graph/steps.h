// Tells whoever listens of the ends of training steps.
#pragma once

#include <functional>

#include "recorder/recorder.h"

namespace glassine::graph {

// It is told of each end on the same thread, outside any compiled function. Set it before threads run.
void set_step_listener(std::function<void(recorder::StepSource)> listener);

void note_untold_step(recorder::StepSource source);
void tell_steps();

}  // namespace glassine::graph
