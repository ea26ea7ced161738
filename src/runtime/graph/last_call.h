// Keeps the records of each thread's last calls of compiled functions, for counting their FLOPs.
#pragma once

#include "runtime/graph/graph_cache.h"

namespace glassine::graph {

void note_part_of_call(const Runnable& runnable, bool is_first);
void note_end_of_call(bool has_backward);

}  // namespace glassine::graph
