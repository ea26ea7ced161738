// Runs a group one tile at a time.
#pragma once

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
  // Several threads may call it at once. Without `may_use_threads`, each launch stays on the caller's.
  void run(int64_t first, int64_t end, Scratch& arena, bool may_use_threads) const;

 private:
  const Group& group_;
  const Frame& frame_;
  Shape counts_;  // Per cut.
  int64_t count_ = 1;
};

}  // namespace glassine::tiles
