#include "runtime/kernel/product/panels.h"

#include <algorithm>
#include <array>

namespace glassine::kernel {
namespace {

constexpr int64_t kPanelDepth = 256, kPanelRows = 2 * kStripRows;

template <size_t kSize>
std::array<int64_t, kSize> multiples(int64_t stride, int64_t count) {
  std::array<int64_t, kSize> offsets;
  for (int64_t i = 0; i < std::min<int64_t>(count, kSize); ++i) offsets[i] = i * stride;
  return offsets;
}

}  // namespace

template <class T>
Panels<T>::Panels(Strided<T> matrix, int64_t rows, int64_t columns, T* room, bool may_stay)
    : data_(room), rows_(rows), columns_(columns) {
  const bool is_adjacent = matrix.column_stride == 1;
  if (may_stay && is_adjacent && columns % kernels_.lanes == 0) {
    data_ = matrix.data;
    stride_in_place_ = matrix.row_stride;
    return;
  }
  const auto row_offsets = multiples<kPanelDepth>(matrix.row_stride, rows);
  const auto column_offsets = multiples<kMostPanelWidth>(matrix.column_stride, is_adjacent ? 0 : columns);
  for (int64_t j = 0; j < columns; j += kernels_.panel_width) {
    for (int64_t k = 0; k < rows; k += kPanelDepth) {
      kernels_.pack({.rows = std::min(kPanelDepth, rows - k),
                     .columns = std::min(kernels_.panel_width, columns - j),
                     .from = &matrix.at(k, j),
                     .from_rows = row_offsets.data(),
                     .from_columns = is_adjacent ? nullptr : column_offsets.data(),
                     .to = room + j * rows + k * stride_of_panel(j),
                     .to_stride = stride_of_panel(j)});
    }
  }
}

template <class T>
int64_t Panels<T>::stride_of_panel(int64_t column) const {
  return stride_in_place_.value_or(
      std::min(kernels_.panel_width, round_up(columns_ - column, kernels_.lanes)));
}

template <class T>
void Panels<T>::multiply(const Product& p, std::span<Lookahead> lookaheads) const {
  const auto left_rows = multiples<kPanelRows>(p.left.row_stride, p.rows);
  const auto result_rows = multiples<kPanelRows>(p.result.row_stride, p.rows);
  const auto left_depth = multiples<kPanelDepth>(p.left.column_stride, p.depth);
  for (int64_t i = 0; i < p.rows; i += kPanelRows) {
    // Once even with no depth, which gives zeros.
    for (int64_t k = 0; k == 0 || k < p.depth; k += kPanelDepth) {
      for (int64_t j = 0; j < p.columns; j += kernels_.panel_width) {
        const int64_t stride = stride_of_panel(j);
        kernels_.multiply({.rows = std::min(kPanelRows, p.rows - i),
                           .columns = std::min(kernels_.panel_width, p.columns - j),
                           .depth = std::min(kPanelDepth, p.depth - k),
                           .a = &p.left.at(i, k),
                           .a_rows = left_rows.data(),
                           .a_depth = left_depth.data(),
                           .b = data_ + (stride_in_place_ ? j : j * rows_) + k * stride,
                           .b_stride = stride,
                           .c = &p.result.at(i, j),
                           .c_rows = result_rows.data(),
                           .scale = p.scale,
                           .accumulates = p.accumulates || k > 0,
                           .lookaheads = lookaheads.data(),
                           .lookaheads_end = lookaheads.data() + lookaheads.size()});
      }
    }
  }
}

template class Panels<float>;
template class Panels<double>;

}  // namespace glassine::kernel
