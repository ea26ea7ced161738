#pragma once

#include "glassine/jit.h"
#include "runtime/graph/executable.h"
#include "runtime/graph/record.h"

namespace glassine {
class Queue;
}

namespace glassine::graph {

class Function;
struct Foresight;

// Who made a record, which decides how it is compiled and how profiles and counters show it.
struct Origin {
  Function* function = nullptr;  // Null for eager work.
  uint32_t part = 0;             // How many graphs this call of it has run already.
  const Foresight* foresight = nullptr;
  const Queue* queue = nullptr;  // Each has executables of its own, since one thread at a time may run one.
};

using SharedWords = std::shared_ptr<const std::vector<int64_t>>;

// A record, ready to run.
struct Runnable {
  SharedWords words;
  Executable executable;
  std::shared_ptr<const Explanation::Graph> graph;  // Null for eager work.
};
using SharedRunnable = std::shared_ptr<const Runnable>;

// Finds what runs an equal record, or fits or compiles a program for it. Each thread has its own bounded
// cache, so a hit takes no lock; machine code is shared between them. The reference is valid until the
// thread's next call.
const SharedRunnable& runnable_for(const Record& record, const Origin& origin);

}  // namespace glassine::graph
