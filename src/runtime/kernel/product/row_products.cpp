#include "runtime/kernel/product/row_products.h"

#include <array>
#include <cstring>

namespace glassine::kernel {
namespace {

// Memory sets the pace, so the baseline's vectors are wide enough.
using Lanes = float __attribute__((vector_size(16)));
constexpr int64_t kLanes = 4;
constexpr int64_t kRowsAtOnce = 4;

Lanes load(const float* values) {
  Lanes lanes;
  std::memcpy(&lanes, values, sizeof lanes);
  return lanes;
}

// Of `kRows` rows that are `spacing` rows apart.
template <int64_t kRows>
void products_of(const float* first, int64_t row_stride, int64_t spacing, const float* vector, int64_t length,
                 float* result) {
  std::array<Lanes, kRows> sums{};
  const int64_t whole = length - length % kLanes;
  for (int64_t k = 0; k < whole; k += kLanes) {
    const Lanes factors = load(vector + k);
#pragma GCC unroll 4
    for (int64_t i = 0; i < kRows; ++i) sums[i] += factors * load(first + i * spacing * row_stride + k);
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < kRows; ++i) {
    float sum = (sums[i][0] + sums[i][1]) + (sums[i][2] + sums[i][3]);
    for (int64_t k = whole; k < length; ++k) sum += vector[k] * first[i * spacing * row_stride + k];
    result[i * spacing] = sum;
  }
}

}  // namespace

void row_products(const float* rows, int64_t row_stride, int64_t row_count, const float* vector,
                  int64_t length, float* result) {
  // Rows that are far apart make long streams, which the prefetcher follows.
  const int64_t spacing = row_count / kRowsAtOnce;
  for (int64_t i = 0; i < spacing; ++i) {
    products_of<kRowsAtOnce>(rows + i * row_stride, row_stride, spacing, vector, length, result + i);
  }
  for (int64_t i = spacing * kRowsAtOnce; i < row_count; ++i) {
    products_of<1>(rows + i * row_stride, row_stride, 0, vector, length, result + i);
  }
}

}  // namespace glassine::kernel
