#pragma once

#include <string>

#include "profiler/trace/trace.h"

namespace glassine::profiler {

// Writes a JSON array of trace events. Times count from the first event and ids are small, because viewers
// hold both in doubles.
void write_chrome_trace(const Trace& trace, const std::string& path);

}  // namespace glassine::profiler
