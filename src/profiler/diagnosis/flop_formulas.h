// The work of other frameworks' matmuls, convolutions and attention, from their recorded shapes.
#pragma once

#include "profiler/trace/trace.h"

namespace glassine::profiler {

// Both are 0 where the trace leaves them open.
struct Amount {
  double flops = 0, elements = 0;  // The elements are those of the inputs and the output.
};

// By an operator's name, or an Ascend kernel's type.
bool has_formula(std::string_view name);
Amount amount_of(std::string_view name, const Trace& trace, Row call);

}  // namespace glassine::profiler
