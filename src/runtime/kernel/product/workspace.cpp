#include "runtime/kernel/product/workspace.h"

#include <sys/mman.h>

#include <bit>

namespace glassine::kernel {
namespace {

// One huge page, where Linux grants it: a block of small ones would fill a cache's sets unevenly.
constexpr size_t kOwnBytes = 2 << 20;

struct OwnMemory {
  void* mapping = mmap(nullptr, 2 * kOwnBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::byte* start = nullptr;
  bool is_taken = mapping == MAP_FAILED;

  OwnMemory() {
    if (is_taken) return;
    start = static_cast<std::byte*>(mapping) + -std::bit_cast<uintptr_t>(mapping) % kOwnBytes;
    madvise(start, kOwnBytes, MADV_HUGEPAGE);
  }
  OwnMemory(const OwnMemory&) = delete;
  OwnMemory& operator=(const OwnMemory&) = delete;
  ~OwnMemory() {
    if (start) munmap(mapping, 2 * kOwnBytes);
    is_taken = true;  // Later destructors may still compute.
  }
};

thread_local OwnMemory own_memory;

}  // namespace

Workspace::Workspace(size_t bytes) : data_(own_memory.start) {
  if (bytes <= kOwnBytes && !std::exchange(own_memory.is_taken, true)) return;
  block_ = memory::Block(bytes);
  data_ = block_.data();
}

Workspace::~Workspace() {
  if (!block_.data()) own_memory.is_taken = false;
}

}  // namespace glassine::kernel
