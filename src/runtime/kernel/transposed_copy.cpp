#include "runtime/kernel/transposed_copy.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "runtime/kernel/product/micro_kernels.h"

namespace glassine::kernel {
namespace {

// Both arrays' squares fit the first-level cache.
constexpr int64_t kSquareSide = 32;

// The shuffles move bits, so floats stand for any elements of their size.
template <class T>
void transpose_matrix(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows,
                      int64_t columns) {
  std::array<int64_t, kSquareSide> adjacent, apart;
  for (int64_t i = 0; i < kSquareSide; ++i) apart[i] = (adjacent[i] = i) * from_stride;
  const auto pack = micro_kernels<T>().pack;
  constexpr int64_t kBand = 8 * kSquareSide;  // So that the pages in use stay few.
  for (int64_t band = 0; band < columns; band += kBand) {
    for (int64_t i = 0; i < rows; i += kSquareSide) {
      for (int64_t j = band; j < std::min(columns, band + kBand); j += kSquareSide) {
        pack({.rows = std::min(kSquareSide, rows - i),
              .columns = std::min(kSquareSide, columns - j),
              .from = from + j * from_stride + i,
              .from_rows = adjacent.data(),
              .from_columns = apart.data(),
              .to = to + i * to_stride + j,
              .to_stride = to_stride,
              .pads = false});
      }
    }
  }
}

template <class T, int kRank, int kAxis = 0>
int32_t transpose_all(std::byte* const* operands, const int64_t* sizes, const int64_t* strides,
                      int64_t* fault) {
  const int64_t *from = strides, *to = strides + kRank + 1;
  if constexpr (kAxis == kRank - 2) {
    constexpr int64_t kBytes = sizeof(T);
    transpose_matrix(reinterpret_cast<const T*>(operands[0]), from[kRank - 1] / kBytes,
                     reinterpret_cast<T*>(operands[1]), to[kAxis] / kBytes, sizes[kAxis], sizes[kRank - 1]);
  } else {
    for (int64_t i = 0; i < sizes[kAxis]; ++i) {
      const std::array moved{operands[0] + i * from[kAxis], operands[1] + i * to[kAxis]};
      transpose_all<T, kRank, kAxis + 1>(moved.data(), sizes, strides, fault);
    }
  }
  return 0;
}

template <class T>
constexpr std::array<Function, 5> kByRank{nullptr, nullptr, transpose_all<T, 2>, transpose_all<T, 3>,
                                          transpose_all<T, 4>};

}  // namespace

Function transposed_copy(int64_t element_bytes, size_t rank) {
  if (rank >= kByRank<float>.size()) return nullptr;
  return element_bytes == sizeof(float)    ? kByRank<float>[rank]
         : element_bytes == sizeof(double) ? kByRank<double>[rank]
                                           : nullptr;
}

}  // namespace glassine::kernel
