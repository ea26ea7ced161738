// Where this thread's work goes.
#pragma once

#include "runtime/process/queue.h"

namespace glassine::stream {

// Null for the default stream.
extern constinit thread_local Queue* current;

// Each op is waited for as soon as it is queued.
extern constinit std::atomic<bool> is_blocking;

// Whether the default stream has been told to wait for something, which its next work then does.
extern constinit std::atomic<bool> has_holds;
void wait_for_holds();

}  // namespace glassine::stream
