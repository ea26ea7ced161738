// Tensors, storages and history nodes come and go by the dozen in each step, more than malloc keeps at
// hand. So each thread keeps those it has freed.
#include <array>
#include <new>

#include "glassine/detail/ref.h"

namespace glassine::detail {
namespace {

constexpr size_t kStep = 32;
#if defined(GLASSINE_ADDRESS_SANITIZER)
constexpr size_t kLargest = 0;  // Reuse would hide a use after free.
#else
constexpr size_t kLargest = 512;
#endif
constexpr size_t kMostKept = 1024;  // Of each size.

struct FreeObject {
  FreeObject* next;
};

struct FreeList {
  FreeObject* first = nullptr;
  size_t room = 0;  // None before the thread's first allocation and after its end.
};

constinit thread_local std::array<FreeList, kLargest / kStep + 1> lists;

struct ThreadLifetime {
  ThreadLifetime() {
    for (FreeList& list : lists) list.room = kMostKept;
  }
  ~ThreadLifetime() {
    for (FreeList& list : lists) {
      list.room = 0;
      while (list.first) ::operator delete(std::exchange(list.first, list.first->next));
    }
  }
  ThreadLifetime(const ThreadLifetime&) = delete;
  ThreadLifetime& operator=(const ThreadLifetime&) = delete;
};

constexpr size_t steps_for(size_t bytes) { return (bytes + kStep - 1) / kStep; }

}  // namespace

void* RefCounted::operator new(size_t bytes) {
  if (bytes > kLargest) return ::operator new(bytes);
  FreeList& list = lists[steps_for(bytes)];
  if (list.first) {
    ++list.room;
    return std::exchange(list.first, list.first->next);
  }
  thread_local const ThreadLifetime lifetime;
  return ::operator new(steps_for(bytes) * kStep);
}

void RefCounted::operator delete(void* object, size_t bytes) noexcept {
  if (bytes > kLargest || lists[steps_for(bytes)].room == 0) return ::operator delete(object);
  FreeList& list = lists[steps_for(bytes)];
  --list.room;
  list.first = ::new (object) FreeObject{list.first};
}

}  // namespace glassine::detail
