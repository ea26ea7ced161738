// What an operator does and where the program calls it, in any framework's spelling.
#pragma once

#include "profiler/trace/trace.h"

namespace glassine::profiler {

// "matmul", "convolution", "attention", "elementwise" and so on, for an operator's or a kernel's name. Empty
// if the name does not tell.
std::string_view family_of(std::string_view name);

inline bool is_product(std::string_view family) {
  return family == "matmul" || family == "convolution" || family == "attention";
}

// The name of the operator that a kernel computes, or else its type or function.
std::string_view operator_of(const Trace& trace, Row kernel);

// The innermost line of the user's own Python around a span, or else of a library's. Empty without stacks.
std::string_view source_of(const Trace& trace, Row span);

// The same for a moment of a thread.
std::string_view source_at(const Trace& trace, uint32_t track, int64_t time_ns);

}  // namespace glassine::profiler
