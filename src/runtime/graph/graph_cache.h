#pragma once

#include "runtime/graph/executable.h"
#include "runtime/graph/record.h"

namespace glassine::graph {

// Who made a record, which decides how profiles and counters show it.
struct Origin {
  recorder::SiteId function = recorder::SiteId::none;  // The compiled one; none for eager work.
  uint32_t part = 0;                                   // How many graphs this call of it has run already.

  bool is_jit() const { return function != recorder::SiteId::none; }
  friend bool operator==(const Origin&, const Origin&) = default;
};

// Finds the executable of an equal record, or compiles one. Each thread has its own bounded cache, so a hit
// takes no lock; machine code is shared between them. The result is valid until the thread's next call.
const Executable& executable_for(const Record& record, Origin origin);

}  // namespace glassine::graph
