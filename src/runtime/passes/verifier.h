// Checks what the later stages rely on, so that a faulty pass gives an error and never a wrong number.
#pragma once

#include "runtime/graph/arena_plan.h"

namespace glassine::graph {

// Each throws an Error that names `stage`.
void verify(const Graph& graph, std::string_view stage);
void verify(const Program& program, std::string_view stage);
void verify(const Program& program, const ArenaPlan& plan);

}  // namespace glassine::graph
