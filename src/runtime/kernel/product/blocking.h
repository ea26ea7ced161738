// How a contraction is shared between threads and cut to fit their caches.
#pragma once

#include "runtime/kernel/product/contraction.h"
#include "runtime/kernel/routine.h"

namespace glassine::kernel {

inline constexpr int64_t kLineBytes = 64;
// Rows are taken a strip at a time. It is whole cache lines, and whole tiles of every height.
inline constexpr int64_t kStripRows = 48;
inline constexpr int64_t kMostBlockDepth = 1024;

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t unit) { return divide_up(a, unit) * unit; }
// A stride of an odd number of cache lines, which spreads rows over all of a cache's sets.
constexpr int64_t spaced(int64_t length, int64_t element_bytes) {
  return (divide_up(length * element_bytes, kLineBytes) | 1) * kLineBytes / element_bytes;
}

// One index, dealt out to threads in whole units.
struct Split {
  int64_t size = 1, unit = 1;
  int parts = 1;

  Range part(int64_t number) const;
  int64_t longest() const;
};

struct VectorShape {
  int64_t element_bytes, lanes, panel_width;
};

struct Blocking {
  bool is_swapped = false;  // The rest is then about Contraction::swapped().
  Split rows, columns, depth;
  // A block of b is packed once, and stays in the second-level cache while all strips of a pass it.
  int64_t block_depth = 0, block_columns = 0;
  bool packs_a = false, packs_b = false;
  // Whether they come from beyond that cache, so that it pays to ask for them early.
  bool prefetches_a = false, prefetches_b = false;
  double cycles = 0;  // Of one thread, roughly.

  int threads() const { return rows.parts * columns.parts * depth.parts; }
};

int64_t second_cache_bytes();

// How many threads so many products deserve.
int threads_worth(const Contraction& contraction, int64_t count = 1);

// The quickest by a rough count of cycles. It depends on nothing but its arguments and the cache's size.
Blocking choose_blocking(const Contraction& contraction, VectorShape shape, int threads);

}  // namespace glassine::kernel
