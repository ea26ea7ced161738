// Graphs and programs as text, for people.
#pragma once

#include "runtime/graph/arena_plan.h"

namespace glassine::graph {

std::string listing(const Graph& graph);
std::string listing(const Program& program);
std::string listing(const ArenaPlan& plan);

}  // namespace glassine::graph
