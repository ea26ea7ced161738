// Says in words why a record needs a graph of its own.
#pragma once

#include <string>

#include "runtime/graph/record.h"

namespace glassine::graph {

// "add of float32 [64, 10], float32 [10]", or for more ops "12 ops, from dense to add".
std::string describe_record(RecordWords words);

// The first thing in which it differs from an earlier record. Empty if there is none.
std::string describe_change(RecordWords earlier, RecordWords words);

}  // namespace glassine::graph
