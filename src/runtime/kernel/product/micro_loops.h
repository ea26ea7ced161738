// The source of the micro-kernels. Each file that includes it has its own compiler flags and a private `Cpu`,
// and nothing here may call an inline function of another header: the linker might keep the wrong copy.
//
// `Cpu` has kBytes, kPanelVectors, kRegisters, and load_first and store_first for the start of a vector.
#pragma once

#include <utility>

#include "runtime/kernel/product/micro_kernels.h"

namespace glassine::kernel {

template <class Cpu, class T>
class MicroLoops {
 public:
  static constexpr MicroKernels<T> kernels() {
    MicroKernels<T> all{kLanes, kLanes * Cpu::kPanelVectors, multiply, pack, nullptr};
    if constexpr (sizeof(T) == sizeof(float)) all.dot = dot;
    return all;
  }

 private:
  using Vector [[gnu::vector_size(Cpu::kBytes)]] = T;
  using Unaligned [[gnu::vector_size(Cpu::kBytes), gnu::aligned(alignof(T)), gnu::may_alias]] = T;
  static constexpr int kLanes = Cpu::kBytes / sizeof(T);
  // Each row has a general register, and there are few.
  static constexpr int kMostRows = 8;

  static Vector load(const T* from) { return *reinterpret_cast<const Unaligned*>(from); }
  static void store(T* to, Vector value) { *reinterpret_cast<Unaligned*>(to) = value; }
  static Vector load(const T* from, int64_t count) {
    return count >= kLanes ? load(from) : Cpu::load_first(from, static_cast<int>(count));
  }
  static void store(T* to, Vector value, int64_t count) {
    count >= kLanes ? store(to, value) : Cpu::store_first(to, value, static_cast<int>(count));
  }

  template <int kRows, int kVectors, bool kIsPlain>
  [[gnu::always_inline]] static void store_sums(const PanelProduct<T>& p, const int64_t* c_rows,
                                                const Vector (&sums)[kRows][kVectors]) {
    const T scale = p.scale;
    const bool accumulates = p.accumulates;
    const T* const addends = p.addends;
    const int64_t last_count = p.columns - (kVectors - 1) * kLanes;
    T* const result = p.c;
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      T* const c = result + c_rows[i];
      const T* const earlier = accumulates ? c : addends;
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) {
        const int64_t count = !kIsPlain && j == kVectors - 1 ? last_count : kLanes;
        Vector value = sums[i][j];
        if (!kIsPlain) value = earlier ? value * scale + load(earlier + j * kLanes, count) : value * scale;
        store(c + j * kLanes, value, count);
      }
    }
  }

  // The sums stay in registers, beside a row of b and an element of a.
  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void tile(const PanelProduct<T>& p, int64_t first_row) {
    const T* a[kRows];
    Vector sums[kRows][kVectors] = {};
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      a[i] = p.a + p.a_rows[first_row + i];
      // The compiler would otherwise add the offsets up again at each step.
      asm("" : "+r"(a[i]));
    }
    const T* b = p.b;
    const int64_t b_stride = p.b_stride;
    const auto step = [&](int64_t offset) __attribute__((always_inline)) {
      Vector row[kVectors];
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) row[j] = load(b + j * kLanes);
      b += b_stride;
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
        const T factor = a[i][offset];
#pragma GCC unroll 4
        for (int j = 0; j < kVectors; ++j) sums[i][j] += row[j] * factor;
      }
    };

    const int64_t *offset = p.a_depth, *const end = offset + p.depth;
    Lookahead* ahead = p.lookaheads;
    while (ahead != p.lookaheads_end && ahead->next == ahead->end) ++ahead;
    if (ahead != p.lookaheads_end) {
      const uintptr_t base = ahead->base;
      const int32_t *line = ahead->next, *const last = ahead->end;
      for (const int64_t pace = p.steps_per_line; line != last && end - offset >= pace;) {
        __builtin_prefetch(__builtin_bit_cast(const char*, base + *line++), 0, 2);
        const int64_t* const pause = offset + pace;
        do {
          step(offset[0]);
          step(offset[1]);
        } while ((offset += 2) != pause);
      }
      ahead->next = line;
    }
#pragma GCC unroll 2
    for (; offset != end; ++offset) step(*offset);

    if (p.scale == 1 && !p.accumulates && !p.addends && p.columns == kVectors * kLanes) {
      store_sums<kRows, kVectors, true>(p, p.c_rows + first_row, sums);
    } else {
      store_sums<kRows, kVectors, false>(p, p.c_rows + first_row, sums);
    }
  }

  template <int kRows, int kVectors>
  static void tiles(const PanelProduct<T>& p, int64_t row, int64_t end) {
    for (; row < end; row += kRows) tile<kRows, kVectors>(p, row);
  }

  // The last two tiles are of nearly equal height, since a low one waits for its own sums.
  template <int kVectors, int... kHeights>
  static void multiply_by_height(const PanelProduct<T>& p, std::integer_sequence<int, kHeights...>) {
    static constexpr void (*kTiles[])(const PanelProduct<T>&, int64_t,
                                      int64_t) = {tiles<kHeights + 1, kVectors>...};
    constexpr int64_t kHighest = sizeof...(kHeights);
    const int64_t rest = p.rows % kHighest, left = rest == 0 || p.rows == rest ? rest : rest + kHighest;
    const int64_t row = p.rows - left, middle = left > kHighest ? row + left / 2 : row;
    if (row > 0) kTiles[kHighest - 1](p, 0, row);
    if (middle > row) kTiles[middle - row - 1](p, row, middle);
    if (p.rows > middle) kTiles[p.rows - middle - 1](p, middle, p.rows);
  }

  template <int kVectors = Cpu::kPanelVectors>
  static void multiply_by_width(const PanelProduct<T>& p) {
    if constexpr (kVectors > 1) {
      if (p.columns <= (kVectors - 1) * kLanes) return multiply_by_width<kVectors - 1>(p);
    }
    constexpr int kFitting = (Cpu::kRegisters - kVectors - 2) / kVectors;
    multiply_by_height<kVectors>(
        p, std::make_integer_sequence<int, (kFitting < kMostRows ? kFitting : kMostRows)>());
  }

  static void multiply(const PanelProduct<T>& p) { multiply_by_width(p); }

  // Alternates units of the first or second halves of x and y, within each group of lanes.
  template <int kUnit, int kGroup, int kHalf, int... kLane>
  static Vector zip(Vector x, Vector y, std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(
        x, y,
        (kLane / kGroup * kGroup + kHalf * kGroup / 2 + kLane % kGroup / kUnit / 2 * kUnit + kLane % kUnit +
         kLane % kGroup / kUnit % 2 * kLanes)...);
  }

  // Transposes squares of kGroup / kUnit vectors that lie kUnit apart, by zipping their halves again and
  // again.
  template <int kUnit, int kGroup>
  [[gnu::always_inline]] static void transpose_units(Vector (&vectors)[kLanes]) {
    constexpr int kSide = kGroup / kUnit;
    constexpr std::make_integer_sequence<int, kLanes> kAll;
#pragma GCC unroll 2
    for (int round = 1; round < kSide; round *= 2) {
      Vector zipped[kLanes];
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) {
        const int place = i % kGroup / kUnit, first = i - place * kUnit + place / 2 * kUnit;
        const Vector x = vectors[first], y = vectors[first + kGroup / 2];
        zipped[i] = place % 2 == 0 ? zip<kUnit, kGroup, 0>(x, y, kAll) : zip<kUnit, kGroup, 1>(x, y, kAll);
      }
#pragma GCC unroll 16
      for (int i = 0; i < kLanes; ++i) vectors[i] = zipped[i];
    }
  }

  // Shuffles are cheapest within 16 bytes, or of whole such pieces.
  [[gnu::always_inline]] static void transpose(Vector (&vectors)[kLanes]) {
    constexpr int kPiece = 16 / sizeof(T);
    transpose_units<1, kPiece>(vectors);
    if constexpr (kPiece < kLanes) transpose_units<kPiece, kLanes>(vectors);
  }

  static T* row_of(const Packing<T>& p, int64_t row) {
    return p.to + (p.to_rows ? p.to_rows[row] : row) * p.to_stride;
  }

  static void copy_rows(const Packing<T> p) {
    const int64_t whole = p.columns / kLanes * kLanes, rest = p.columns - whole;
    for (int64_t row = 0; row < p.rows; ++row) {
      const T* const from = p.from + p.from_rows[row];
      T* const to = row_of(p, row);
      for (int64_t j = 0; j < whole; j += kLanes) store(to + j, load(from + j));
      if (rest != 0) store(to + whole, load(from + whole, rest), p.pads ? kLanes : rest);
    }
  }

  // Rows whose offsets rise within one vector's length come out of one transposition.
  static void transpose_rows(const Packing<T> p) {
    for (int64_t column = 0; column < p.columns; column += kLanes) {
      const int64_t columns = p.columns - column, stored = p.pads ? kLanes : columns;
      for (int64_t row = 0, end = 0; row < p.rows; row = end) {
        const int64_t* const offsets = p.from_rows;
        const int64_t start = offsets[row];
        for (end = row + 1; end < p.rows && offsets[end] > offsets[end - 1] && offsets[end] < start + kLanes;)
          ++end;
        const int64_t span = offsets[end - 1] - start + 1;
        Vector vectors[kLanes];
        if (columns >= kLanes && span == kLanes) {
#pragma GCC unroll 16
          for (int j = 0; j < kLanes; ++j) vectors[j] = load(p.from + start + p.from_columns[column + j]);
        } else {
#pragma GCC unroll 16
          for (int j = 0; j < kLanes; ++j)
            vectors[j] = j < columns ? load(p.from + start + p.from_columns[column + j], span) : Vector{};
        }
        transpose(vectors);
        if (end - row == kLanes && stored >= kLanes) {
#pragma GCC unroll 16
          for (int i = 0; i < kLanes; ++i) store(row_of(p, row + i) + column, vectors[i]);
          continue;
        }
        Vector spilled[kLanes];  // Indexing `vectors` would keep it out of registers.
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i) spilled[i] = vectors[i];
        for (int64_t i = row; i < end; ++i) store(row_of(p, i) + column, spilled[offsets[i] - start], stored);
      }
    }
  }

  static void pack(const Packing<T>& p) { p.from_columns ? transpose_rows(p) : copy_rows(p); }

  template <int kUnit, int kGroup>
  static Vector add_zipped(Vector x, Vector y) {
    constexpr std::make_integer_sequence<int, kLanes> kAll;
    return zip<kUnit, kGroup, 0>(x, y, kAll) + zip<kUnit, kGroup, 1>(x, y, kAll);
  }

  template <int kDistance, int... kLane>
  static Vector add_partners(Vector x, std::integer_sequence<int, kLane...> all) {
    if constexpr (kDistance >= kLanes) {
      return x;
    } else {
      return add_partners<2 * kDistance>(x + __builtin_shufflevector(x, x, (kLane ^ kDistance)...), all);
    }
  }

  template <int kRows>
  static void dot_tile(const DotProducts<T>& p, int64_t row, int64_t column) {
    const int64_t columns = p.columns - column < kDotColumns ? p.columns - column : kDotColumns;
    const T *a[kRows], *b[kDotColumns];
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) a[i] = p.a + (row + i) * p.a_stride;
#pragma GCC unroll 4
    for (int j = 0; j < kDotColumns; ++j) b[j] = p.b + (column + (j < columns ? j : 0)) * p.b_stride;
    Vector sums[kRows][kDotColumns] = {};
    const auto step = [&](int64_t k, int64_t count) __attribute__((always_inline)) {
      Vector left[kRows];
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) left[i] = load(a[i] + k, count);
#pragma GCC unroll 4
      for (int j = 0; j < kDotColumns; ++j) {
        Vector right = load(b[j] + k, count);
        asm("" : "+v"(right));  // Or each product would load it again.
#pragma GCC unroll 8
        for (int i = 0; i < kRows; ++i) sums[i][j] += left[i] * right;
      }
    };
    const int64_t whole = p.depth / kLanes * kLanes;
    for (int64_t k = 0; k < whole; k += kLanes) step(k, kLanes);
    if (whole != p.depth) step(whole, (p.depth - whole) % kLanes);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const Vector(&s)[kDotColumns] = sums[i];
      const Vector pieces = add_zipped<1, 4>(add_zipped<1, 4>(s[0], s[2]), add_zipped<1, 4>(s[1], s[3]));
      store(p.c + (row + i) * p.c_stride + column,
            add_partners<4>(pieces, std::make_integer_sequence<int, kLanes>()), columns);
    }
  }

  template <int... kHeights>
  static void dot_by_height(const DotProducts<T>& p, std::integer_sequence<int, kHeights...>) {
    static constexpr void (*kTiles[])(const DotProducts<T>&, int64_t, int64_t) = {dot_tile<kHeights + 1>...};
    constexpr int64_t kHighest = sizeof...(kHeights);
    for (int64_t row = 0; row < p.rows;) {
      const int64_t left = p.rows - row, height = left <= kHighest      ? left
                                                  : left < 2 * kHighest ? left / 2
                                                                        : kHighest;
      for (int64_t column = 0; column < p.columns; column += kDotColumns) kTiles[height - 1](p, row, column);
      row += height;
    }
  }

  static void dot(const DotProducts<T>& p) {
    dot_by_height(p, std::make_integer_sequence<int, (Cpu::kRegisters - 1) / (kDotColumns + 1)>());
  }
};

template <class Cpu>
constexpr MicroKernelSet micro_kernels_for() {
  return {MicroLoops<Cpu, float>::kernels(), MicroLoops<Cpu, double>::kernels()};
}

}  // namespace glassine::kernel
