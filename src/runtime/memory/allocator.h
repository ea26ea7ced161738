// The caching allocator behind every tensor and arena.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

namespace glassine::memory {

inline constexpr size_t kAlignment = 64;
// Every block is a multiple of this.
inline constexpr size_t kGrain = 512;

class Pool;
class Label;

// Owns uninitialised memory, and hands it back to its pool. The block freed last is reused first, while
// it is still in the processor's caches.
class Block {
 public:
  Block() = default;
  // Never null, even for 0 bytes. Throws ErrorKind::memory.
  explicit Block(size_t bytes);
  Block(Block&& other) noexcept { swap(other); }
  Block& operator=(Block other) noexcept {
    swap(other);
    return *this;
  }
  ~Block() {
    if (data_) give_back();
  }

  std::byte* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  // Null unless the block is large or blocks are being tracked.
  Label* label() const { return label_; }

 private:
  void swap(Block& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    std::swap(pool_, other.pool_);
    std::swap(label_, other.label_);
  }
  void take_from_source();
  void give_back() noexcept;

  std::byte* data_ = nullptr;
  size_t bytes_ = 0;
  Pool* pool_ = nullptr;
  Label* label_ = nullptr;
};

struct Usage {
  size_t allocated = 0;  // In live blocks.
  size_t reserved = 0;   // Those, and what is kept for reuse.
};
Usage usage();
// What could still be allocated.
size_t bytes_below_cap();

// For a large block that is held only briefly: the size of a cached one that is at most four times as large,
// if there is one. Fresh pages cost a third as much as a training step on them.
size_t size_to_borrow(size_t bytes);

// Where this thread's blocks come from; null stands for the default pool.
std::shared_ptr<Pool> thread_pool();
// Returns the one that it replaces.
std::shared_ptr<Pool> set_thread_pool(std::shared_ptr<Pool> pool);

}  // namespace glassine::memory
