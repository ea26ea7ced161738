// Memory by allocation and over time.
#pragma once

#include <functional>
#include <vector>

#include "profiler/trace/trace.h"

namespace glassine::profiler {

// In order of time, each with the innermost operator or annotation around it, or kNoRow.
void for_each_memory_event(const Trace& trace, const std::function<void(const MemoryEvent&, Row)>& visit);

// In order of allocation. A release of memory from before the capture has a row too.
std::vector<MemoryBlock> memory_blocks(const Trace& trace);

// Where the events carry no totals, the allocated bytes count from the start of the capture.
std::vector<MemorySample> memory_samples(const Trace& trace);

// The most that a framework had allocated on each device, where the trace has totals.
std::map<StringId, int64_t> peak_memory(const Trace& trace);

}  // namespace glassine::profiler
