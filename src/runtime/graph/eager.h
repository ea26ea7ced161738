// Runs one op now, as a graph of that op alone. An op of several primitives is thus fused in eager mode too.
#pragma once

#include "runtime/ops/op.h"

namespace glassine::graph {

Results run_now(const Op& op, Inputs inputs, const Attributes& attributes);

// Result i is written to input destinations[i].
void run_now_in_place(const Op& op, Inputs inputs, const Attributes& attributes,
                      std::span<const int> destinations);

}  // namespace glassine::graph
