#pragma once

#include "profiler/trace/trace.h"

namespace glassine::profiler {

// For a linked capture of ours. Writes into the fields of each op and kernel where in the program it comes
// from, so that every table and export can show that, whatever steps are selected. Backward work takes the
// place of its forward op, and a kernel that of its main op.
void hand_down_places(Trace& trace);

}  // namespace glassine::profiler
