// Turns the events of one recording of one process into spans, counters and allocations.
#pragma once

#include "profiler/import/capture_chunks.h"
#include "profiler/import/reading.h"

namespace glassine::profiler {

struct CaptureFile {
  std::string path, bytes;
  CaptureChunks chunks;
  int64_t segment = 0;
};

// `files` are in order of their segments. Returns the steps. Throws, having added nothing, if none of them
// can tell the time.
std::vector<Step> read_series(std::span<const CaptureFile* const> files, Reading& reading);

}  // namespace glassine::profiler
