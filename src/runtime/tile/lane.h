// What one thread needs to run tiles: the groups bound to the sizes that it has met, and an arena.
#pragma once

#include <map>

#include "runtime/graph/executable.h"
#include "runtime/memory/allocator.h"
#include "runtime/tile/frame.h"

namespace glassine::tiles {

// Memory that is replaced only when it is too small.
class Scratch {
 public:
  std::byte* at_least(int64_t bytes) {
    if (bytes > bytes_) {
      block_ = memory::Block(bytes);
      bytes_ = bytes;
    }
    return block_.data();
  }

 private:
  memory::Block block_;
  int64_t bytes_ = -1;
};

// The tiles of a group at one point of a run.
class Tiles {
 public:
  Tiles(const Group& group, const Frame& frame);

  int64_t count() const { return count_; }

 private:
  friend class Lane;

  const Group& group_;
  const Frame& frame_;
  Shape counts_;  // Per cut.
  int64_t count_ = 1;
};

class alignas(memory::kAlignment) Lane {
 public:
  // Without `may_use_threads`, each launch stays on this thread.
  void run(const Tiles& tiles, int64_t first, int64_t end, bool may_use_threads);
  void release_arena() { arena_ = {}; }

 private:
  const graph::Executable& executable_for_key(const Group& group, const Frame& frame, bool may_use_threads);

  // The group's sizes in a tile, the strides of its temporaries, and whether it may use threads.
  using Key = std::vector<int64_t>;

  std::vector<std::map<Key, graph::Executable>> bound_;  // By group.
  Key key_;
  std::vector<std::byte*> addresses_;
  Scratch arena_;
};

}  // namespace glassine::tiles
