#include "runtime/kernel/product/blocked_product.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "runtime/kernel/product/workspace.h"
#include "runtime/process/interruption.h"
#include "runtime/process/threads.h"

namespace glassine::kernel {

// One thread's share.
template <class T>
class BlockedProduct<T>::Part {
 public:
  Part(const BlockedProduct& product, int thread, const Operands& operands)
      : product_(product),
        kernels_(*product.kernels_),
        plan_(product.plan_),
        c_(product.c_),
        rows_(plan_.rows.part(thread % plan_.rows.parts)),
        columns_(plan_.columns.part(thread / plan_.rows.parts % plan_.columns.parts)),
        depth_(plan_.depth.part(thread / plan_.rows.parts / plan_.columns.parts)),
        a_(operands.a),
        b_(operands.b),
        addends_(operands.addends),
        result_(operands.c),
        listener_(operands.listener),
        is_staged_(!c_.c_columns.is_adjacent()),
        stages_all_(depth_.count > plan_.block_depth),
        stage_stride_(spaced(stages_all_ ? columns_.count : plan_.block_columns, sizeof(T))),
        workspace_((panels_size() + strip_size() + stage_size()) * sizeof(T)),
        panels_(workspace_.as<T>()),
        strip_(panels_ + panels_size()),
        stage_(strip_ + strip_size()) {}

  void run() {
    for (int64_t k = depth_.first; k < depth_.end(); k += plan_.block_depth) {
      const Range depth{k, std::min(plan_.block_depth, depth_.end() - k)};
      find_depth_offsets(depth);
      for (int64_t j = columns_.first; j < columns_.end() && !is_interrupted(); j += plan_.block_columns)
        multiply_block(depth, {j, std::min(plan_.block_columns, columns_.end() - j)});
    }
  }

 private:
  enum : uint8_t { kNextStrip, kNextBlock };  // Among the lookaheads.
  using DepthOffsets = std::array<int64_t, kMostBlockDepth>;

  int64_t panels_size() const {
    return plan_.block_depth * (plan_.packs_b ? plan_.block_columns : kernels_.panel_width);
  }
  int64_t strip_size() const { return plan_.packs_a ? plan_.block_depth * kStripRows : 0; }
  int64_t stage_size() const {
    return is_staged_ ? (stages_all_ ? rows_.count : kStripRows) * stage_stride_ : 0;
  }

  void find_depth_offsets(Range depth) {
    c_.a_depth.fill(depth.first, depth.count, a_depth_.data());
    if (plan_.packs_a) IndexMap(depth.count, kStripRows).fill(0, depth.count, strip_depth_.data());
    c_.b_depth.fill(depth.first, depth.count, b_depth_.data());
    if (product_.packing_order_.empty()) return;
    const DepthOffsets unordered = b_depth_;
    for (int64_t i = 0; i < depth.count; ++i) b_depth_[i] = unordered[product_.packing_order_[i]];
  }

  // In place, the last vector of a row would reach beyond the array.
  bool is_packed(Range panel) const { return plan_.packs_b || panel.count % kernels_.lanes != 0; }
  T* place_of(Range panel, Range depth, Range block) const {
    return panels_ + (plan_.packs_b ? (panel.first - block.first) * depth.count : 0);
  }
  Range panel_at(int64_t column, Range block) const {
    return {column, std::min(kernels_.panel_width, block.end() - column)};
  }

  void pack_panels(Range depth, Range columns) {
    for (int64_t j = columns.first; j < columns.end(); j += kernels_.panel_width) {
      const Range panel = panel_at(j, columns);
      if (!is_packed(panel)) continue;
      const bool is_adjacent = c_.b_columns.is_adjacent();
      std::array<int64_t, kMostPanelWidth> offsets;
      if (!is_adjacent) c_.b_columns.fill(j, panel.count, offsets.data());
      kernels_.pack({.rows = depth.count,
                     .columns = panel.count,
                     .from = b_ + (is_adjacent ? j : 0),
                     .from_rows = b_depth_.data(),
                     .from_columns = is_adjacent ? nullptr : offsets.data(),
                     .to = place_of(panel, depth, columns),
                     .to_stride = round_up(panel.count, kernels_.lanes),
                     .to_rows = product_.packing_order_.empty() ? nullptr : product_.packing_order_.data()});
    }
  }

  void multiply_block(Range depth, Range columns) {
    pack_panels(depth, columns);
    const bool is_last_across = columns.end() == columns_.end();
    const int64_t next_depth = is_last_across ? depth.end() : depth.first;
    const bool has_next = next_depth < depth_.end();
    ahead_[kNextBlock] = {};
    if (has_next) {
      const int64_t next_column = is_last_across ? columns_.first : columns.end();
      ahead_[kNextBlock] =
          product_.b_lines_.from(b_, c_.b_depth.at(next_depth) + c_.b_columns.at(next_column));
    }
    for (int64_t i = rows_.first; i < rows_.end();) {
      // A last strip of a few rows would make poor tiles.
      const int64_t left = rows_.end() - i;
      const Range rows{i, left <= kStripRows ? left : left < kStripRows + 6 ? kStripRows / 2 : kStripRows};
      i = rows.end();
      ahead_[kNextStrip] = {};
      if (i < rows_.end()) {
        ahead_[kNextStrip] = product_.a_lines_.from(a_, c_.a_rows.at(i) + a_depth_[0]);
      } else if (has_next) {
        ahead_[kNextStrip] =
            product_.a_lines_.from(a_, c_.a_rows.at(rows_.first) + c_.a_depth.at(next_depth));
      }
      multiply_strip(rows, depth, columns);
    }
  }

  void multiply_strip(Range rows, Range depth, Range columns) {
    std::array<int64_t, kStripRows> a_rows, c_rows;
    c_.a_rows.fill(plan_.packs_a ? 0 : rows.first, rows.count, a_rows.data());
    if (plan_.packs_a)
      kernels_.pack({depth.count, rows.count, a_ + rows.first, a_depth_.data(), nullptr, strip_, kStripRows});
    T* sums = result_ + columns.first;
    if (is_staged_) {
      sums = stage_ +
             (stages_all_ ? (rows.first - rows_.first) * stage_stride_ + columns.first - columns_.first : 0);
      IndexMap(rows.count, stage_stride_).fill(0, rows.count, c_rows.data());
    } else {
      c_.c_rows.fill(rows.first, rows.count, c_rows.data());
    }
    // Evenly, since prefetches in a burst would hold up the loads of b.
    const auto lines_left = [&](size_t n) { return ahead_[n].end - ahead_[n].next; };
    const int64_t lines =
        lines_left(kNextStrip) + divide_up(lines_left(kNextBlock) * rows.count, rows_.end() - rows.first);
    const int64_t steps =
        divide_up(columns.count, kernels_.panel_width) * divide_up(rows.count, 6) * depth.count;
    const int64_t pace = 2 * std::clamp<int64_t>(steps * 3 / 8 / (lines + 1), 1, 8);
    for (int64_t j = columns.first; j < columns.end(); j += kernels_.panel_width) {
      const Range panel = panel_at(j, columns);
      const bool packed = is_packed(panel);
      kernels_.multiply({.rows = rows.count,
                         .columns = panel.count,
                         .depth = depth.count,
                         .a = plan_.packs_a ? strip_ : a_,
                         .a_rows = a_rows.data(),
                         .a_depth = plan_.packs_a ? strip_depth_.data() : a_depth_.data(),
                         .b = packed ? place_of(panel, depth, columns) : b_ + b_depth_[0] + j,
                         .b_stride = packed ? round_up(panel.count, kernels_.lanes) : *c_.b_depth.stride(),
                         .c = sums + j - columns.first,
                         .c_rows = c_rows.data(),
                         .accumulates = depth.first != depth_.first,
                         .addends = addends_ && depth.first == 0 ? addends_ + j : nullptr,
                         .lookaheads = ahead_.data(),
                         .lookaheads_end = ahead_.data() + (lines > 0 ? ahead_.size() : 0),
                         .steps_per_line = pace});
    }
    if (depth.end() != depth_.end()) return;
    if (is_staged_) store_transposed(rows, columns, sums, c_rows.data());
    if (listener_) plan_.is_swapped ? (*listener_)(columns, rows) : (*listener_)(rows, columns);
  }

  void store_transposed(Range rows, Range columns, const T* sums, const int64_t* row_offsets) const {
    std::array<int64_t, kMostPanelWidth> adjacent;
    std::iota(adjacent.begin(), adjacent.end(), 0);
    const int64_t stride = *c_.c_columns.stride();
    for (int64_t j = 0; j < columns.count; j += std::ssize(adjacent)) {
      kernels_.pack({.rows = std::min(std::ssize(adjacent), columns.count - j),
                     .columns = rows.count,
                     .from = sums + j,
                     .from_rows = adjacent.data(),
                     .from_columns = row_offsets,
                     .to = result_ + (columns.first + j) * stride + rows.first,
                     .to_stride = stride,
                     .pads = false});
    }
  }

  const BlockedProduct& product_;
  const MicroKernels<T>& kernels_;
  const Blocking& plan_;
  const Contraction& c_;
  Range rows_, columns_, depth_;
  const T *a_, *b_, *addends_;
  T* result_;
  const BlockListener* listener_;

  // A result whose rows are adjacent is summed in a stage, and transposed from there.
  bool is_staged_, stages_all_;
  int64_t stage_stride_;
  Workspace workspace_;
  T *panels_, *strip_, *stage_;
  DepthOffsets a_depth_, strip_depth_, b_depth_;
  std::array<Lookahead, 2> ahead_;
};

template <class T>
BlockedProduct<T>::BlockedProduct(const Contraction& contraction, int most_threads)
    : kernels_(&micro_kernels<T>()),
      plan_(choose_blocking(contraction, {sizeof(T), kernels_->lanes, kernels_->panel_width}, most_threads)),
      c_(plan_.is_swapped ? contraction.swapped() : contraction) {
  if (plan_.prefetches_a) a_lines_ = {c_.a_rows, kStripRows, c_.a_depth, plan_.block_depth, sizeof(T)};
  if (plan_.prefetches_b)
    b_lines_ = {c_.b_columns, plan_.block_columns, c_.b_depth, plan_.block_depth, sizeof(T)};
  if (c_.b_columns.is_adjacent() || c_.b_depth.stride()) return;

  // Period by period, so that a shorter last block uses the start of the list.
  const int64_t period = c_.b_depth.period();
  std::vector<int64_t> offsets(period);
  c_.b_depth.fill(0, period, offsets.data());
  packing_order_.resize(period);
  std::iota(packing_order_.begin(), packing_order_.end(), 0);
  std::ranges::sort(packing_order_, {}, [&](int32_t row) { return offsets[row]; });
  while (std::ssize(packing_order_) < plan_.block_depth)
    packing_order_.push_back(static_cast<int32_t>(packing_order_.end()[-period] + period));
}

template <class T>
void BlockedProduct<T>::run(Operands operands) const {
  if (plan_.is_swapped) std::swap(operands.a, operands.b);
  if (plan_.depth.parts == 1)
    return parallel_for_throwing(threads(), [&](int thread) { Part(*this, thread, operands).run(); });
  const int64_t size = c_.rows() * c_.columns();
  const memory::Block block((plan_.depth.parts - 1) * size * sizeof(T));
  T* const partials = reinterpret_cast<T*>(block.data());
  parallel_for_throwing(threads(), [&](int thread) {
    const int number = thread / plan_.rows.parts / plan_.columns.parts;
    T* const sums = number == 0 ? operands.c : partials + (number - 1) * size;
    Part(*this, thread, {operands.a, operands.b, sums, operands.addends}).run();
  });
  add_partial_results(operands.c, partials, operands.listener);
}

template <class T>
void BlockedProduct<T>::add_partial_results(T* c, const T* partials, const BlockListener* listener) const {
  const int64_t size = c_.rows() * c_.columns();
  const bool is_by_rows = c_.c_columns.is_adjacent();
  const int64_t lines = is_by_rows ? c_.rows() : c_.columns(), length = size / lines;
  const Split split{
      lines, 1, static_cast<int>(std::min<int64_t>(threads_for(size * plan_.depth.parts, 1 << 13), lines))};
  parallel_for(split.parts, [&](int thread) {
    const Range own = split.part(thread), all{0, length};
    for (int number = 1; number < plan_.depth.parts; ++number) {
      const T* const partial = partials + (number - 1) * size;
#pragma omp simd
      for (int64_t i = own.first * length; i < own.end() * length; ++i) c[i] += partial[i];
    }
    if (listener) is_by_rows != plan_.is_swapped ? (*listener)(own, all) : (*listener)(all, own);
  });
}

template class BlockedProduct<float>;
template class BlockedProduct<double>;

}  // namespace glassine::kernel
