#include "runtime/kernel/attention.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/kernel/product/lookahead.h"
#include "runtime/kernel/product/panels.h"
#include "runtime/kernel/product/row_products.h"
#include "runtime/kernel/product/workspace.h"
#include "runtime/kernel/score_kernels.h"
#include "runtime/process/interruption.h"
#include "runtime/process/threads.h"

namespace glassine::kernel {
namespace {

constexpr int64_t kBlockRows = kStripRows;
constexpr double kAttentionFlopsPerThread = 2e5;

template <class T>
class Attention final : public Routine {
 public:
  Attention(Arrays operands, const Shape& attributes)
      : operands_(operands.begin(), operands.end()),
        is_backward_(operands.size() > kDelta),
        is_causal_(attributes[0] != 0),
        heads_(shape(kQuery)[2]),
        queries_(shape(kQuery)[1]),
        keys_(shape(kKey)[1]),
        depth_(shape(kQuery)[3]),
        width_(shape(kValue)[3]),
        score_stride_(spaced(keys_, sizeof(T))),
        kernels_(dtype_of<T>(), {is_causal_, attributes[1] != 0, attributes[2] != 0},
                 operands[kMask].layout.strides[3], is_backward_) {
    const int64_t wanted = threads_for(static_cast<double>(flops()), kAttentionFlopsPerThread);
    threads_ = static_cast<int>(std::clamp<int64_t>(shape(kQuery)[0] * heads_, 1, wanted));
    // One head's rows lie far apart, where the processor's own prefetching does not reach.
    const int64_t head_bytes = (queries_ + keys_) * (depth_ + width_) * static_cast<int64_t>(sizeof(T));
    if (head_bytes > second_cache_bytes() / 4 || queries_ < kBlockRows / 2) return;
    for (size_t i = 0; i < operands.size(); ++i) {
      const Layout& layout = operands[i].layout;
      if (i == kMask || layout.shape.size() < 4 || product(layout.shape) == 0) continue;
      const int64_t count = layout.shape[1], length = layout.shape[3];
      lines_.emplace_back(i, LineList({count, layout.strides[1]}, count, {length, 1}, length, sizeof(T)));
    }
  }

  void run(Addresses addresses) const override {
    const int64_t count = shape(kQuery)[0] * heads_;
    const auto room_for = Panels<T>::room_for;
    const int64_t forward_room =
        kBlockRows * score_stride_ + room_for(depth_, keys_) + room_for(keys_, width_);
    const int64_t backward_room = 2 * kBlockRows * score_stride_ + room_for(depth_ + width_, keys_) +
                                  room_for(keys_ + kBlockRows, depth_) + room_for(kBlockRows, width_);
    parallel_for_throwing(threads_, [&](int chunk) {
      const Workspace workspace((is_backward_ ? backward_room : forward_room) * sizeof(T));
      for (int64_t head = count * chunk / threads_; head < count * (chunk + 1) / threads_; ++head) {
        const Room room{workspace.as<T>()};
        SmallVector<Lookahead, 8> ahead;
        for (const auto& [operand, lines] : lines_) {
          if (head + 1 < count) ahead.push_back(lines.from(rows({addresses, head + 1}, operand).data, 0));
        }
        is_backward_ ? backward({addresses, head}, room, ahead) : forward({addresses, head}, room, ahead);
      }
    });
  }
  int threads() const override { return threads_; }
  int64_t flops() const override {
    const int64_t scores = shape(kQuery)[0] * heads_ *
                           (is_causal_ ? queries_ * std::min(keys_, (queries_ + 1) / 2) : queries_ * keys_);
    return 2 * scores * (is_backward_ ? 3 * depth_ + 2 * width_ : depth_ + width_);
  }

 private:
  struct Head {
    Addresses addresses;
    int64_t number;  // Over the whole batch.

    template <class Number>
    Number number_at(size_t input) const {
      return *reinterpret_cast<const Number*>(addresses[input]);
    }
  };

  const Shape& shape(size_t operand) const { return operands_[operand].layout.shape; }

  // What is left of a thread's workspace.
  struct Room {
    T* next;

    T* take(int64_t rows, int64_t columns) {
      return std::exchange(next, next + Panels<T>::room_for(rows, columns));
    }
    Panels<T> panels(Strided<T> matrix, int64_t rows, int64_t columns, bool may_stay = false) {
      return {matrix, rows, columns, take(rows, columns), may_stay};
    }
  };

  Strided<T> rows(const Head& head, size_t operand) const {
    const Layout& layout = operands_[operand].layout;
    const int64_t offset =
        head.number / heads_ * layout.strides[0] + head.number % heads_ * layout.strides[2];
    return {reinterpret_cast<T*>(head.addresses[operand]) + offset, layout.strides[1]};
  }

  static T scale_of(const Head& head) { return static_cast<T>(head.template number_at<double>(kScale)); }

  // The scores of the queries from `first` on. Causal attention skips the keys after the last of them.
  ScoreBlock block_at(const Head& head, int64_t first, T* scores) const {
    const int64_t count = std::min(kBlockRows, queries_ - first);
    const int64_t columns = is_causal_ ? std::min(keys_, first + count) : keys_;
    const Strides& mask = operands_[kMask].layout.strides;
    const int64_t mask_offset =
        head.number / heads_ * mask[0] + head.number % heads_ * mask[1] + first * mask[2];
    return {.rows = count,
            .columns = columns,
            .first_row = first,
            .scores = scores,
            .row_stride = score_stride_,
            .mask = reinterpret_cast<T*>(head.addresses[kMask]) + mask_offset,
            .mask_row_stride = mask[2],
            .first_counter = (head.number * queries_ + first) * keys_,
            .counters_per_row = keys_,
            .dropout = head.addresses[kDropout],
            .seed = head.addresses[kSeed],
            .offset = head.addresses[kOffset]};
  }

  // In decoding, transposing the keys would cost more than the product.
  bool scores_by_rows() const { return std::is_same_v<T, float> && queries_ == 1; }

  void score_one_query(const Head& head, int64_t count, T* scores) const {
    if constexpr (std::is_same_v<T, float>) {
      const Strided<T> keys = rows(head, kKey);
      row_products(keys.data, keys.row_stride, count, rows(head, kQuery).data, depth_, scores);
      const T scale = scale_of(head);
      for (int64_t i = 0; i < count; ++i) scores[i] *= scale;
    }
  }

  void forward(const Head& head, Room room, std::span<Lookahead> ahead) const {
    const Strided<T> result = rows(head, kOffset + 1), log_sums = rows(head, kOffset + 2);
    const Strided<T> scores{room.take(kBlockRows, score_stride_), score_stride_};
    const Panels<T> keys = room.panels(rows(head, kKey).transposed(), depth_, scores_by_rows() ? 0 : keys_);
    const Panels<T> values = room.panels(rows(head, kValue), keys_, width_, queries_ <= 8);
    std::array<T, kBlockRows> shifts, sums;
    for (int64_t first = 0; first < queries_ && !is_interrupted(); first += kBlockRows) {
      const ScoreBlock block = block_at(head, first, scores.data);
      if (scores_by_rows()) {
        score_one_query(head, block.columns, scores.data);
      } else {
        keys.multiply(
            {block.rows, block.columns, depth_, rows(head, kQuery).from(first), scores, scale_of(head)},
            ahead);
      }
      kernels_.find_maxima(block, shifts.data());
      // A query that sees no key gives zeros.
      std::replace(shifts.begin(), shifts.begin() + block.rows, -T{INFINITY}, T{0});
      kernels_.exponentiate(block, shifts.data(), sums.data());
      values.multiply({block.rows, width_, block.columns, scores, result.from(first)}, ahead);
      for (int64_t row = 0; row < block.rows; ++row) {
        const T factor = sums[row] == 0 ? 0 : 1 / sums[row];
        T* const line = result.from(first + row).data;
#pragma omp simd
        for (int64_t i = 0; i < width_; ++i) line[i] *= factor;
        log_sums.at(first + row, 0) = sums[row] == 0 ? T{INFINITY} : shifts[row] + std::log(sums[row]);
      }
    }
  }

  void backward(const Head& head, Room room, std::span<Lookahead> ahead) const {
    const Strided<T> query_grad = rows(head, kDelta + 1), key_grad = rows(head, kDelta + 2),
                     value_grad = rows(head, kDelta + 3);
    for (int64_t key = 0; key < keys_; ++key) {
      std::fill_n(key_grad.from(key).data, depth_, 0);
      std::fill_n(value_grad.from(key).data, width_, 0);
    }
    const Strided<T> weights{room.take(kBlockRows, score_stride_), score_stride_};
    const Strided<T> slopes{room.take(kBlockRows, score_stride_), score_stride_};
    const Panels<T> keys = room.panels(rows(head, kKey), keys_, depth_);
    const Panels<T> keys_across = room.panels(rows(head, kKey).transposed(), depth_, keys_);
    const Panels<T> values_across = room.panels(rows(head, kValue).transposed(), width_, keys_);
    const T scale = scale_of(head);
    std::array<T, kBlockRows> log_sums, deltas;
    for (int64_t first = 0; first < queries_ && !is_interrupted(); first += kBlockRows) {
      const ScoreBlock block = block_at(head, first, weights.data);
      const int64_t m = block.rows, n = block.columns;
      for (int64_t row = 0; row < m; ++row) {
        log_sums[row] = rows(head, kLogSum).at(first + row, 0);
        deltas[row] = rows(head, kDelta).at(first + row, 0);
      }
      const Strided<T> query = rows(head, kQuery).from(first), grad = rows(head, kResultGrad).from(first);
      Room rest = room;
      const Panels<T> queries = rest.panels(query, m, depth_), grads = rest.panels(grad, m, width_);
      keys_across.multiply({m, n, depth_, query, weights, scale}, ahead);
      values_across.multiply({m, n, width_, grad, slopes}, ahead);
      kernels_.differentiate(block, log_sums.data(), deltas.data(), slopes.data);
      grads.multiply({n, width_, m, weights.transposed(), value_grad, 1, true}, ahead);
      keys.multiply({m, depth_, n, slopes, query_grad.from(first), scale}, ahead);
      queries.multiply({n, depth_, m, slopes.transposed(), key_grad, scale, true}, ahead);
    }
  }

  std::vector<Array> operands_;
  bool is_backward_, is_causal_;
  int64_t heads_, queries_, keys_, depth_, width_, score_stride_;
  ScoreKernels kernels_;
  std::vector<std::pair<size_t, LineList>> lines_;  // Of a head, in the operands that are prefetched.
  int threads_ = 1;
};

bool has_dense_rows(size_t input, const SymbolicLayout& layout) {
  return input == kMask || layout.shape.size() < 4 || layout.strides[3] == 1 || layout.shape[3] == 1;
}

std::unique_ptr<const Routine> bind_attention(Arrays operands, const Shape& attributes) {
  return (operands[0].dtype == DType::float32 ? bind_as<Attention<float>>
                                              : bind_as<Attention<double>>)(operands, attributes);
}

}  // namespace

constexpr RoutineKind kAttention{"attention", recorder::Engine::matrix, has_dense_rows, bind_attention};
constexpr RoutineKind kAttentionBackward{"attention_backward", recorder::Engine::matrix, has_dense_rows,
                                         bind_attention};

}  // namespace glassine::kernel
