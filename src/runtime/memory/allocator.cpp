#include "runtime/memory/allocator.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>

#include "base/fail.h"
#include "recorder/events.h"
#include "runtime/process/spin_lock.h"

namespace glassine::memory {
namespace {

// Eight sizes per doubling, so that at most an eighth of a block is wasted.
constexpr int kStepBits = 3;
constexpr size_t kSteps = 1 << kStepBits;
constexpr size_t kLargestBlock = size_t{1} << 47;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kAlwaysCached = size_t{64} << 20;

constexpr int size_class_of(size_t bytes) {
  const size_t last_line = (std::max<size_t>(bytes, 1) - 1) / kAlignment;
  const int shift = std::max(0, static_cast<int>(std::bit_width(last_line)) - kStepBits - 1);
  return static_cast<int>(shift * kSteps + (last_line >> shift));
}

constexpr size_t bytes_of(int size_class) {
  const int shift = std::max(0, (size_class >> kStepBits) - 1);
  return ((size_class - shift * kSteps + 1) << shift) * kAlignment;
}

struct FreeBlock {
  FreeBlock* next;
};
using FreeLists = std::array<FreeBlock*, size_class_of(kLargestBlock) + 1>;

struct Pool {
  SpinLock lock;
  FreeLists free{};
  Usage usage;
  size_t peak = 0;
};
constinit Pool pool;

[[gnu::constructor]] void hold_pool_across_fork() {
  pthread_atfork([] { pool.lock.lock(); }, [] { pool.lock.unlock(); }, [] { pool.lock.unlock(); });
}

// Lets go of the pool first, since recording may write to a file.
void report(std::unique_lock<SpinLock>& guard, void (*record)(const recorder::MemoryChange&),
            const void* data, size_t bytes) {
  if (!recorder::enabled(recorder::Feature::memory)) return;
  const recorder::MemoryChange change{data, bytes, pool.usage.allocated,
                                      pool.usage.allocated + pool.usage.cached};
  guard.unlock();
  record(change);
}

void* from_system(size_t bytes) {
  static const recorder::SiteId site = recorder::host_site("api", "allocate_from_system");
  const recorder::Span span(site, recorder::Feature::internals);
  void* data = nullptr;
  const bool huge = bytes >= 2 * kHugePage;
  if (posix_memalign(&data, huge ? kHugePage : kAlignment, bytes) != 0) return nullptr;
  if (huge) madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

[[noreturn]] void out_of_memory(size_t bytes) {
  fail(ErrorKind::memory,
       fmt::format("cannot allocate {} bytes ({:.1f} GiB) beside the {} bytes that tensors hold; use smaller "
                   "tensors or release some",
                   bytes, static_cast<double>(bytes) / (1 << 30), usage().allocated));
}

}  // namespace

Block::Block(size_t bytes) {
  if (bytes > kLargestBlock) out_of_memory(bytes);
  size_class_ = size_class_of(bytes);
  const size_t rounded = bytes_of(size_class_);
  bool cache_is_stale = false;
  {
    std::unique_lock guard(pool.lock);
    if (FreeBlock* block = pool.free[size_class_]) {
      pool.free[size_class_] = block->next;
      pool.usage.cached -= rounded;
      pool.usage.allocated += rounded;
      data_ = reinterpret_cast<std::byte*>(block);
      report(guard, recorder::record_allocation, data_, rounded);
      return;
    }
    // Sizes that keep changing would otherwise fill every list.
    cache_is_stale = pool.usage.cached > std::max(kAlwaysCached, 2 * pool.peak);
  }
  if (cache_is_stale) empty_cache();
  void* data = from_system(rounded);
  if (!data) {
    empty_cache();
    data = from_system(rounded);
  }
  if (!data) out_of_memory(bytes);
  data_ = static_cast<std::byte*>(data);
  std::unique_lock guard(pool.lock);
  pool.usage.allocated += rounded;
  pool.peak = std::max(pool.peak, pool.usage.allocated);
  report(guard, recorder::record_allocation, data_, rounded);
}

size_t size_to_borrow(size_t bytes) {
  if (bytes < 2 * kHugePage || bytes > kLargestBlock / 4) return bytes;
  const std::lock_guard guard(pool.lock);
  for (int size_class = size_class_of(bytes); size_class <= size_class_of(4 * bytes); ++size_class) {
    if (pool.free[size_class]) return bytes_of(size_class);
  }
  return bytes;
}

void Block::give_back() noexcept {
  const size_t rounded = bytes_of(size_class_);
  std::unique_lock guard(pool.lock);
  pool.free[size_class_] = new (data_) FreeBlock{pool.free[size_class_]};
  pool.usage.allocated -= rounded;
  pool.usage.cached += rounded;
  report(guard, recorder::record_release, data_, rounded);
}

void empty_cache() {
  FreeLists lists{};
  {
    const std::lock_guard guard(pool.lock);
    std::swap(lists, pool.free);
    pool.usage.cached = 0;
  }
  for (FreeBlock* block : lists) {
    while (block) std::free(std::exchange(block, block->next));
  }
  malloc_trim(0);
}

Usage usage() {
  const std::lock_guard guard(pool.lock);
  return pool.usage;
}

}  // namespace glassine::memory
