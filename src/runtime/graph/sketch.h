// What a function would do, recorded and not run.
#pragma once

#include <functional>

#include "runtime/graph/record.h"

namespace glassine::graph {

struct Sketch {
  // Its outputs are the function's results. Its write-backs have not happened, and it has no phases or marks.
  Record record;
  Tensors inputs;  // One per input of the record: a whole storage, whose views are calls.
};

// Reading a tensor's value in `body` is an error that names `caller` and the user's line.
Sketch sketch(std::string_view caller, const std::function<Tensors()>& body);

}  // namespace glassine::graph
