// Loops that keep the processor's arithmetic or its memory as busy as they can be.
#pragma once

#include <cstddef>
#include <cstdint>

namespace glassine::profiling {

// What the loops over memory take at a time, and the alignment that they need.
constexpr size_t kPeakLoopBytes = 512;

struct PeakLoops {
  // These return the FLOPs that they did.
  double (*multiply_add_float32)(int64_t rounds);
  double (*multiply_add_float64)(int64_t rounds);
  void (*read)(std::byte* data, size_t bytes, size_t passes);
  void (*update)(std::byte* data, size_t bytes, size_t passes);
};

// For the widest vectors that the processor has.
const PeakLoops& peak_loops();

}  // namespace glassine::profiling
