// Decides along which axes a block is cut into tiles.
#pragma once

#include "runtime/tile/program.h"

namespace glassine::tiles {

// Every node must lead to a store, and no two stores to one memory. Tiles of a group may run in any order.
std::vector<Group> split_into_groups(const std::vector<Node>& block, const std::vector<BufferType>& buffers);

}  // namespace glassine::tiles
