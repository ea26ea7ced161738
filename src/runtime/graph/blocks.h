// The calls under lazy_inline and no_inline, each of which is a graph of its own.
#pragma once

#include <cstdint>

namespace glassine::graph {

// A number for the innermost such call that this thread is in; 0 outside any.
uint32_t current_block() noexcept;

}  // namespace glassine::graph
