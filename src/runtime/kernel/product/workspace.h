// Memory that a thread uses within one kernel.
#pragma once

#include "runtime/memory/allocator.h"

namespace glassine::kernel {

// A small one is the thread's own, and so still in its core's cache from the last kernel. A block of the pool
// may have been another thread's.
class Workspace {
 public:
  explicit Workspace(size_t bytes);
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  std::byte* data_;
  memory::Block block_;
};

}  // namespace glassine::kernel
