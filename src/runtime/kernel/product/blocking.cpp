#include "runtime/kernel/product/blocking.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "runtime/process/threads.h"

namespace glassine::kernel {
namespace {

// Cycles for each vector, where a multiply-add takes half a cycle.
constexpr double kCopyCycles = 2.5, kReadCycles = 2;
constexpr double kJoinCycles = 2000;  // A second parallel region.
constexpr int64_t kFirstCacheBytes = 32 << 10;

bool is_dense(const Contraction& c) {
  return c.c_rows.at(c.rows() - 1) + c.c_columns.at(c.columns() - 1) + 1 == c.rows() * c.columns();
}

bool can_store(const Contraction& c) {
  return c.c_columns.is_adjacent() || (c.c_rows.is_adjacent() && c.c_columns.stride());
}

// Equal blocks of at most `most`, in whole units.
int64_t evenly(int64_t size, int64_t most, int64_t unit) {
  return round_up(divide_up(size, divide_up(size, std::max(most / unit, int64_t{1}) * unit)), unit);
}

// Whether `count` rows that far apart stay in the first-level cache, or follow each other closely enough for
// its prefetcher.
bool reads_well_in_place(int64_t stride_bytes, int64_t count, int64_t read_bytes) {
  if (stride_bytes <= 2 * read_bytes && stride_bytes >= 0) return true;
  return count * std::max(std::gcd(stride_bytes, int64_t{4096}), read_bytes) <= kFirstCacheBytes &&
         count * stride_bytes <= second_cache_bytes() / 4;
}

void choose_packing(const Contraction& c, VectorShape shape, Blocking& plan) {
  // Up to so many rows, b is read too few times to be worth a copy.
  constexpr int64_t kFewRows = 16, kFewRowsIfAligned = 32;
  const int64_t bytes = shape.element_bytes, rows = plan.rows.longest();
  const std::optional<int64_t> a_stride = c.a_depth.stride(), b_stride = c.b_depth.stride();
  plan.packs_a = c.a_rows.is_adjacent() && rows > 1 && a_stride &&
                 !reads_well_in_place(*a_stride * bytes, plan.block_depth, 2 * kLineBytes);
  plan.packs_b = true;
  if (!c.b_columns.is_adjacent() || !b_stride) return;
  const bool suits = rows <= kFewRowsIfAligned ||
                     reads_well_in_place(*b_stride * bytes, plan.block_depth, shape.panel_width * bytes);
  plan.packs_b = rows > kFewRows && !(suits && *b_stride % shape.lanes == 0);
}

void choose_blocks(const Contraction& c, VectorShape shape, Blocking& plan) {
  // A factor that is read across its rows in memory must fit the first-level cache.
  constexpr int64_t kMostDepthAcross = 128;
  const int64_t bytes = shape.element_bytes, cache = second_cache_bytes();
  const int64_t rows = plan.rows.longest(), columns = plan.columns.longest(), depth = plan.depth.longest();
  const auto cut_depth = [&](int64_t most) {
    plan.block_depth = std::min(depth, evenly(depth, most, plan.depth.unit));
    choose_packing(c, shape, plan);
  };
  cut_depth(std::min(kMostBlockDepth, cache / 4 / shape.panel_width / bytes));
  const bool strides_through_b = !plan.packs_b && std::abs(c.b_depth.at(1)) > 2 * shape.panel_width;
  if ((c.a_rows.is_adjacent() && rows > 1) || strides_through_b) cut_depth(kMostDepthAcross);
  // So must the windows of an image, which overlap.
  if (!c.a_depth.stride() && c.b_columns.is_adjacent()) cut_depth(2 * kMostDepthAcross);

  // Where all of a stays in the cache, small blocks let the arithmetic begin sooner.
  const bool is_tall = rows * std::min(depth, kMostBlockDepth) * bytes > cache / 4;
  const int64_t block_bytes = is_tall ? cache * 2 / 5 : cache / 8;
  plan.block_columns = evenly(columns, block_bytes / bytes / plan.block_depth, shape.panel_width);
  plan.prefetches_a = rows * depth * bytes > cache / 2 && c.a_rows.stride();
  plan.prefetches_b = columns * depth * bytes > cache / 2;
}

// Of one thread.
double cycles_of(const Contraction& c, VectorShape shape, const Blocking& plan) {
  const auto lanes = static_cast<double>(shape.lanes), rows = static_cast<double>(plan.rows.longest()),
             depth = static_cast<double>(plan.depth.longest());
  const auto vectors = static_cast<double>(divide_up(plan.columns.longest(), shape.lanes));
  const auto panels = static_cast<double>(divide_up(plan.columns.longest(), shape.panel_width));
  const auto passes = static_cast<double>(divide_up(plan.columns.longest(), plan.block_columns));
  const double transposing = kCopyCycles + std::log2(lanes);
  // Narrow panels are held up by their loads, and low tiles by the latency of their sums.
  double cycles = depth * std::max(rows * std::max(vectors + 0.2 * panels, 1.9) / 2, 4 * panels);
  const auto useful = static_cast<double>(std::min(c.b_depth.adjacent_run(), shape.lanes));
  cycles += depth * vectors *
            (!c.b_columns.is_adjacent() ? transposing * lanes / useful
             : plan.packs_b             ? kCopyCycles
                                        : kReadCycles);
  cycles += passes * rows * depth / lanes * (plan.packs_a ? kCopyCycles : kReadCycles);
  cycles +=
      static_cast<double>(divide_up(plan.depth.longest(), plan.block_depth)) * rows * vectors * kCopyCycles;
  if (!c.c_columns.is_adjacent()) cycles += std::ceil(rows / lanes) * lanes * vectors * transposing;
  // Other kernels deal out the result's rows, so a thread with columns of it writes for other cores.
  if ((plan.is_swapped ? plan.rows : plan.columns).parts > 1) cycles += rows * vectors * kCopyCycles;
  if (plan.depth.parts > 1) cycles += kJoinCycles + rows * vectors * plan.depth.parts * 4 * kCopyCycles;
  return cycles;
}

}  // namespace

int64_t second_cache_bytes() {
  static const int64_t bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 2 << 20);
  return bytes;
}

Range Split::part(int64_t number) const {
  const int64_t units = divide_up(size, unit), first = units * number / parts * unit;
  return {first, std::min(size, units * (number + 1) / parts * unit) - first};
}

int64_t Split::longest() const { return std::min(size, divide_up(divide_up(size, unit), parts) * unit); }

int threads_worth(const Contraction& c, int64_t count) {
  // A short side takes as long as one of a whole vector.
  const auto length = [](int64_t size) { return static_cast<double>(std::max<int64_t>(size, 16)); };
  return threads_for(
      2 * length(c.rows()) * length(c.columns()) * length(c.depth()) * static_cast<double>(count),
      kFlopsPerThread);
}

Blocking choose_blocking(const Contraction& contraction, VectorShape shape, int threads) {
  Blocking best{.cycles = INFINITY};
  const auto consider = [&](const Contraction& c, Blocking plan) {
    for (const Split& split : {plan.rows, plan.columns, plan.depth}) {
      if (split.parts > divide_up(split.size, split.unit)) return;
    }
    if (plan.depth.parts > 1 && !is_dense(c)) return;
    choose_blocks(c, shape, plan);
    plan.cycles = cycles_of(c, shape, plan);
    // Ties go to the earlier ones, whose rows are dealt out as other kernels deal them.
    if (plan.cycles < 0.99 * best.cycles) best = plan;
  };
  for (const bool is_swapped : {false, true}) {
    const Contraction c = is_swapped ? contraction.swapped() : contraction;
    if (!can_store(c) || (is_swapped && contraction.has_addends)) continue;
    // Every block of b is then transposed in the same order.
    const int64_t period = c.b_columns.is_adjacent() ? 1 : c.b_depth.period();
    const int64_t depth_unit = period > 1 ? period : shape.lanes;
    const int64_t row_unit = c.c_columns.is_adjacent() ? 1 : shape.lanes;
    if (depth_unit > kMostBlockDepth) continue;
    for (int used = threads; used > 0; used = used / 2) {
      for (int by_depth = 1; by_depth <= used; ++by_depth) {
        for (int by_columns = 1; used % by_depth == 0 && by_columns * by_depth <= used; ++by_columns) {
          consider(c, {.is_swapped = is_swapped,
                       .rows = {c.rows(), row_unit, used / by_depth / by_columns},
                       .columns = {c.columns(), shape.lanes, by_columns},
                       .depth = {c.depth(), depth_unit, by_depth}});
        }
      }
    }
  }
  return best;
}

}  // namespace glassine::kernel
