// The right factor of many small products on one thread, laid out once for the micro-kernels.
#pragma once

#include "runtime/kernel/product/blocking.h"
#include "runtime/kernel/product/micro_kernels.h"

namespace glassine::kernel {

template <class T>
struct Strided {
  T* data;
  int64_t row_stride, column_stride = 1;

  T& at(int64_t row, int64_t column) const { return data[row * row_stride + column * column_stride]; }
  Strided from(int64_t row, int64_t column = 0) const {
    return {&at(row, column), row_stride, column_stride};
  }
  Strided transposed() const { return {data, column_stride, row_stride}; }
};

template <class T>
class Panels {
 public:
  // How many elements a copy needs.
  static int64_t room_for(int64_t rows, int64_t columns) {
    return rows * round_up(columns, kLineBytes / sizeof(T));
  }

  // It copies `matrix` to `room`, unless it may be, and can be, read where it is.
  Panels(Strided<T> matrix, int64_t rows, int64_t columns, T* room, bool may_stay = false);

  struct Product {
    int64_t rows, columns, depth;  // The last two may stop short of the factor's.
    Strided<T> left, result;       // The result's columns are adjacent.
    T scale = 1;
    bool accumulates = false;
  };
  // Meanwhile it prefetches what is left of the lookaheads.
  void multiply(const Product& product, std::span<Lookahead> lookaheads = {}) const;

 private:
  int64_t stride_of_panel(int64_t column) const;

  const MicroKernels<T>& kernels_ = micro_kernels<T>();
  const T* data_;
  int64_t rows_, columns_;
  std::optional<int64_t> stride_in_place_;
};

}  // namespace glassine::kernel
