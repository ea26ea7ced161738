// Lists of the cache lines that a block of a matrix touches, for the micro-kernels to prefetch.
#pragma once

#include <vector>

#include "runtime/kernel/product/contraction.h"
#include "runtime/kernel/product/micro_kernels.h"

namespace glassine::kernel {

class LineList {
 public:
  LineList() = default;
  // Of the first rows and columns. It stays empty where they lie too far apart.
  LineList(const IndexMap& rows, int64_t row_count, const IndexMap& columns, int64_t column_count,
           int64_t element_bytes);

  // For a block of that shape that starts `offset` elements into `array`. It may reach outside.
  Lookahead from(const void* array, int64_t offset) const;

 private:
  std::vector<int32_t> lines_;  // In the order of memory.
  int64_t element_bytes_ = 0;
};

}  // namespace glassine::kernel
