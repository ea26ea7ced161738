// Where a pool gets its memory. One thread at a time calls a source.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "glassine/memory.h"

namespace glassine::memory {

class Source {
 public:
  virtual ~Source() = default;

  // `bytes` is a multiple of kGrain. Null if it has none, or would have to grow by more than `room`.
  virtual std::byte* take(size_t bytes, size_t room) = 0;
  virtual void give(std::byte* data, size_t bytes) = 0;
  // Lets go of whatever it holds that is not taken.
  virtual void trim() {}
  virtual size_t reserved() const = 0;
  // Why `take` gave null although there was room.
  virtual std::string refusal() const = 0;
};

std::unique_ptr<Source> plugged_source(runtime::PluggableAllocator allocator);

}  // namespace glassine::memory
