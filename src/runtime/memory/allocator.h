// The caching allocator behind every tensor and arena.
#pragma once

#include <cstddef>
#include <utility>

namespace glassine::memory {

inline constexpr size_t kAlignment = 64;

// Owns uninitialised memory, and hands it back to the cache. The block freed last is reused first, while
// it is still in the processor's caches.
class Block {
 public:
  Block() = default;
  // Never null, even for 0 bytes. Throws ErrorKind::memory.
  explicit Block(size_t bytes);
  Block(Block&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_class_(other.size_class_) {}
  Block& operator=(Block other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_class_, other.size_class_);
    return *this;
  }
  ~Block() {
    if (data_) give_back();
  }

  std::byte* data() const { return data_; }

 private:
  void give_back() noexcept;

  std::byte* data_ = nullptr;
  int size_class_ = 0;
};

struct Usage {
  size_t allocated = 0;  // In live blocks.
  size_t cached = 0;     // Kept for reuse.
};
Usage usage();
// Hands the blocks that are kept for reuse back to the system.
void empty_cache();

// For a large block that is held only briefly: the size of a cached one that is at most four times as large,
// if there is one. Fresh pages cost a third as much as a training step on them.
size_t size_to_borrow(size_t bytes);

}  // namespace glassine::memory
