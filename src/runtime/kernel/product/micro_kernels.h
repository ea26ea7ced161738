// The innermost loops of matrix products, compiled once for each instruction set.
#pragma once

#include <cstdint>

namespace glassine::kernel {

inline constexpr int64_t kMostPanelWidth = 64;

// Cache lines to fetch while the arithmetic runs, as byte offsets from `base`.
struct Lookahead {
  uintptr_t base = 0;
  const int32_t *next = nullptr, *end = nullptr;
};

// c = scale a b, or c += scale a b, for at most a panel's width of columns. Offsets count elements.
template <class T>
struct PanelProduct {
  int64_t rows, columns, depth;
  const T* a;  // Element (i, k) is at a_rows[i] + a_depth[k], so it can be a matrix or an image's windows.
  const int64_t *a_rows, *a_depth;
  const T* b;  // Its rows are read in whole vectors.
  int64_t b_stride;
  T* c;
  const int64_t* c_rows;
  T scale = 1;
  bool accumulates = false;
  const T* addends = nullptr;                                  // One for each column, unless it accumulates.
  Lookahead *lookaheads = nullptr, *lookaheads_end = nullptr;  // They are used up in turn.
  int64_t steps_per_line = 2;                                  // Even.
};

inline constexpr int64_t kDotColumns = 4;  // So many are summed at once.

// c[i, j] is the dot product of row i of a and row j of b.
template <class T>
struct DotProducts {
  int64_t rows, columns, depth;
  const T *a, *b;
  T* c;
  int64_t a_stride, b_stride, c_stride;
};

// Copies element from_rows[i] + from_columns[j] to element j of row i, or of row to_rows[i].
template <class T>
struct Packing {
  int64_t rows, columns;
  const T* from;
  const int64_t *from_rows, *from_columns;  // Without the second, the columns are adjacent.
  T* to;
  int64_t to_stride;
  const int32_t* to_rows = nullptr;
  bool pads = true;  // With zeros, to whole vectors.
};

template <class T>
struct MicroKernels {
  int64_t lanes, panel_width;
  void (*multiply)(const PanelProduct<T>&);
  void (*pack)(const Packing<T>&);
  void (*dot)(const DotProducts<T>&);  // For float alone.
};

struct MicroKernelSet {
  MicroKernels<float> float32;
  MicroKernels<double> float64;
};

extern const MicroKernelSet kBaselineMicroKernels, kAvx2MicroKernels, kAvx512MicroKernels;

// Those of the host's target.
template <class T>
const MicroKernels<T>& micro_kernels();

}  // namespace glassine::kernel
