// Histories that call a function again, in place of keeping what its gradient needs.
#pragma once

#include "glassine/random.h"
#include "runtime/autograd/node.h"

namespace glassine::autograd {

using Sources = SmallVector<Node::Input, 3>;

// Where the results' histories leave the nodes numbered `first` and up.
Sources sources_of(const Tensors& results, uint64_t first);

// Returns `results`, which `function` gave from `sources` when the default generator was at `random`, with
// such a history. `read` is checked for changes in place meanwhile.
Tensors with_second_call(std::function<Tensors()> function, const Tensors& results, const Sources& sources,
                         Generator::State random, const Tensors& read);

}  // namespace glassine::autograd
