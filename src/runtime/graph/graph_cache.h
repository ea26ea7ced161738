#pragma once

#include "runtime/graph/executable.h"
#include "runtime/graph/record.h"

namespace glassine::graph {

// Who made a record, which decides how profiles and counters show it.
enum class Origin : uint8_t { eager, jit };

// Finds the executable of an equal record, or compiles one. Each thread has its own bounded cache, so a hit
// takes no lock; machine code is shared between them. The result is valid until the thread's next call.
const Executable& executable_for(const Record& record, Origin origin);

}  // namespace glassine::graph
