#include "runtime/kernel/product/row_products.h"

#include <array>
#include <bit>
#include <cstring>

namespace glassine::kernel {
namespace {

// Memory sets the pace, so the baseline's vectors are wide enough.
using Lanes = float __attribute__((vector_size(16)));
using Halves = uint16_t __attribute__((vector_size(16)));
constexpr int64_t kRowsAtOnce = 4;

template <class Vector>
Vector load(const void* values) {
  Vector lanes;
  std::memcpy(&lanes, values, sizeof lanes);
  return lanes;
}

float widen(float value) { return value; }
float widen(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

// Of 16 bytes of a row.
Lanes products(const float* row, const float* vector) { return load<Lanes>(row) * load<Lanes>(vector); }
Lanes products(const uint16_t* row, const float* vector) {
  const auto halves = load<Halves>(row);
  const Halves low = __builtin_shufflevector(Halves{}, halves, 0, 8, 1, 9, 2, 10, 3, 11);
  const Halves high = __builtin_shufflevector(Halves{}, halves, 4, 12, 5, 13, 6, 14, 7, 15);
  return load<Lanes>(&low) * load<Lanes>(vector) + load<Lanes>(&high) * load<Lanes>(vector + 4);
}

// Of `kRows` rows that are `spacing` rows apart.
template <int64_t kRows, class Element>
void products_of(const Element* first, int64_t row_stride, int64_t spacing, const float* vector,
                 int64_t length, float* result) {
  constexpr int64_t kStep = sizeof(Lanes) / sizeof(Element);
  std::array<Lanes, kRows> sums{};
  const int64_t whole = length - length % kStep;
  for (int64_t k = 0; k < whole; k += kStep) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kRows; ++i) sums[i] += products(first + i * spacing * row_stride + k, vector + k);
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < kRows; ++i) {
    float sum = (sums[i][0] + sums[i][1]) + (sums[i][2] + sums[i][3]);
    for (int64_t k = whole; k < length; ++k) sum += vector[k] * widen(first[i * spacing * row_stride + k]);
    result[i * spacing] = sum;
  }
}

}  // namespace

template <class Element>
void row_products(const Element* rows, int64_t row_stride, int64_t row_count, const float* vector,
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

template void row_products(const float*, int64_t, int64_t, const float*, int64_t, float*);
template void row_products(const uint16_t*, int64_t, int64_t, const float*, int64_t, float*);

}  // namespace glassine::kernel
