// A matrix product whose rows, columns and depth may each run over several axes of an array. Transposed
// factors, and convolutions with their gradients, are all of this form.
#pragma once

#include <cstdint>
#include <optional>

#include "glassine/small_vector.h"

namespace glassine::kernel {

// Where each value of an index lies in an array, in elements.
class IndexMap {
 public:
  struct Axis {
    int64_t size, stride;
  };

  IndexMap() = default;
  IndexMap(int64_t size, int64_t stride) { add(size, stride); }
  // Adds an axis inside the others.
  IndexMap& add(int64_t size, int64_t stride);

  int64_t size() const { return period() * axes_[0].size; }
  // Stretches that begin at multiples of this look alike, but for their first offsets.
  int64_t period() const;
  std::optional<int64_t> stride() const;
  bool is_adjacent() const { return size() == 1 || stride() == 1; }

  // The size of its axis of stride 1, if it has one, and else 1.
  int64_t adjacent_run() const;

  int64_t at(int64_t index) const;
  void fill(int64_t first, int64_t count, int64_t* offsets) const;

 private:
  SmallVector<Axis, 4> axes_{{1, 0}};
};

// c[i, j] is the sum of a[i, k] b[k, j] over k. No size is 0. Either the columns of c are adjacent, or its
// rows are and its columns have one stride.
struct Contraction {
  IndexMap a_rows, a_depth, b_depth, b_columns, c_rows, c_columns;
  bool has_addends = false;  // One for each column.

  int64_t rows() const { return a_rows.size(); }
  int64_t columns() const { return b_columns.size(); }
  int64_t depth() const { return a_depth.size(); }
  int64_t flops() const { return 2 * rows() * columns() * depth(); }
  // The same sums, with b in the place of a.
  Contraction swapped() const { return {b_columns, b_depth, a_depth, a_rows, c_columns, c_rows}; }
};

}  // namespace glassine::kernel
