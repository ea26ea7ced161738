// How fast this machine can compute and move bytes, which kernels' rates are held against.
#pragma once

namespace glassine::profiling {

// Notes it in the captures, for every number of threads up to the runtime's. Takes some tenths of a second,
// unless that has been done.
void measure_roofline() noexcept;

}  // namespace glassine::profiling
