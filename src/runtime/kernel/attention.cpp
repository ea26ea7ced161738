#include "runtime/kernel/attention.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/kernel/onednn.h"
#include "runtime/kernel/score_kernels.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/threads.h"

namespace glassine::kernel {
namespace {

constexpr int64_t kBlockRows = 64;
constexpr double kAttentionFlopsPerThread = 2e5;

// Rows of adjacent elements.
template <class T>
struct Rows {
  T* data;
  int64_t stride;
  bool is_transposed = false;

  T& at(int64_t row, int64_t column) const {
    return is_transposed ? data[column * stride + row] : data[row * stride + column];
  }
  Rows from(int64_t row) const { return {data + row * stride, stride}; }
  Rows transposed() const { return {data, stride, true}; }
};

// c = alpha a b + beta c, for [m, k] times [k, n]; beta is 0 or 1.
template <class T>
void multiply(int64_t m, int64_t n, int64_t k, T alpha, Rows<T> a, Rows<T> b, T beta, Rows<T> c) {
  if constexpr (std::is_same_v<T, float>) {
    onednn::check(dnnl_sgemm(a.is_transposed ? 'T' : 'N', b.is_transposed ? 'T' : 'N', m, n, k, alpha, a.data,
                             a.stride, b.data, b.stride, beta, c.data, c.stride));
  } else {
    for (int64_t row = 0; row < m; ++row) {
      for (int64_t column = 0; column < n; ++column) {
        T sum = 0;
        for (int64_t i = 0; i < k; ++i) sum += a.at(row, i) * b.at(i, column);
        c.at(row, column) = alpha * sum + (beta == 0 ? 0 : c.at(row, column));
      }
    }
  }
}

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
        kernels_(dtype_of<T>(), {is_causal_, attributes[1] != 0, attributes[2] != 0},
                 operands[kMask].layout.strides[3], is_backward_) {
    onednn::engine();  // It holds oneDNN to our instruction set.
    const int64_t wanted = threads_for(static_cast<double>(flops()), kAttentionFlopsPerThread);
    threads_ = static_cast<int>(std::clamp<int64_t>(shape(kQuery)[0] * heads_, 1, wanted));
  }

  void run(Addresses addresses) const override {
    const int64_t count = shape(kQuery)[0] * heads_;
    const int64_t block = kBlockRows * keys_;
    const LibraryThreads serial(1);
    parallel_for_throwing(threads_, [&](int chunk) {
      const memory::Block scratch((is_backward_ ? 2 : 1) * block * sizeof(T));
      T* const scores = reinterpret_cast<T*>(scratch.data());
      for (int64_t head = count * chunk / threads_; head < count * (chunk + 1) / threads_; ++head) {
        is_backward_ ? backward({addresses, head}, scores, scores + block)
                     : forward({addresses, head}, scores);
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

  Rows<T> rows(const Head& head, size_t operand) const {
    const Layout& layout = operands_[operand].layout;
    const int64_t offset =
        head.number / heads_ * layout.strides[0] + head.number % heads_ * layout.strides[2];
    // The stride of a single row means nothing, but oneDNN looks at it.
    return {reinterpret_cast<T*>(head.addresses[operand]) + offset,
            layout.shape[1] > 1 ? layout.strides[1] : layout.shape.back()};
  }

  // Fills `scores` for the queries from `first` on. Causal attention skips the keys after the last of them.
  ScoreBlock score(const Head& head, int64_t first, T* scores) const {
    const int64_t count = std::min(kBlockRows, queries_ - first);
    const int64_t columns = is_causal_ ? std::min(keys_, first + count) : keys_;
    multiply<T>(count, columns, depth_, static_cast<T>(head.template number_at<double>(kScale)),
                rows(head, kQuery).from(first), rows(head, kKey).transposed(), 0, {scores, columns});
    const Strides& mask = operands_[kMask].layout.strides;
    const int64_t mask_offset =
        head.number / heads_ * mask[0] + head.number % heads_ * mask[1] + first * mask[2];
    return {.rows = count,
            .columns = columns,
            .first_row = first,
            .scores = scores,
            .mask = reinterpret_cast<T*>(head.addresses[kMask]) + mask_offset,
            .mask_row_stride = mask[2],
            .first_counter = (head.number * queries_ + first) * keys_,
            .counters_per_row = keys_,
            .dropout = head.addresses[kDropout],
            .seed = head.addresses[kSeed],
            .offset = head.addresses[kOffset]};
  }

  void forward(const Head& head, T* scores) const {
    const Rows<T> result = rows(head, kOffset + 1), log_sums = rows(head, kOffset + 2);
    std::array<T, kBlockRows> shifts, sums;
    for (int64_t first = 0; first < queries_; first += kBlockRows) {
      const ScoreBlock block = score(head, first, scores);
      kernels_.find_maxima(block, shifts.data());
      // A query that sees no key gives zeros.
      std::replace(shifts.begin(), shifts.begin() + block.rows, -T{INFINITY}, T{0});
      kernels_.exponentiate(block, shifts.data(), sums.data());
      multiply<T>(block.rows, width_, block.columns, 1, {scores, block.columns}, rows(head, kValue), 0,
                  result.from(first));
      for (int64_t row = 0; row < block.rows; ++row) {
        const T factor = sums[row] == 0 ? 0 : 1 / sums[row];
        T* const line = result.from(first + row).data;
#pragma omp simd
        for (int64_t i = 0; i < width_; ++i) line[i] *= factor;
        log_sums.at(first + row, 0) = sums[row] == 0 ? T{INFINITY} : shifts[row] + std::log(sums[row]);
      }
    }
  }

  void backward(const Head& head, T* weights, T* score_grads) const {
    const Rows<T> query_grad = rows(head, kDelta + 1), key_grad = rows(head, kDelta + 2),
                  value_grad = rows(head, kDelta + 3);
    for (int64_t key = 0; key < keys_; ++key) {
      std::fill_n(key_grad.from(key).data, depth_, 0);
      std::fill_n(value_grad.from(key).data, width_, 0);
    }
    const auto scale = static_cast<T>(head.template number_at<double>(kScale));
    std::array<T, kBlockRows> log_sums, deltas;
    for (int64_t first = 0; first < queries_; first += kBlockRows) {
      const ScoreBlock block = score(head, first, weights);
      const int64_t m = block.rows, n = block.columns;
      for (int64_t row = 0; row < m; ++row) {
        log_sums[row] = rows(head, kLogSum).at(first + row, 0);
        deltas[row] = rows(head, kDelta).at(first + row, 0);
      }
      const Rows<T> grad = rows(head, kResultGrad).from(first), slopes{score_grads, n};
      multiply<T>(m, n, width_, 1, grad, rows(head, kValue).transposed(), 0, slopes);
      kernels_.differentiate(block, log_sums.data(), deltas.data(), score_grads);
      multiply<T>(n, width_, m, 1, Rows<T>{weights, n}.transposed(), grad, 1, value_grad);
      multiply<T>(m, depth_, n, scale, slopes, rows(head, kKey), 0, query_grad.from(first));
      multiply<T>(n, depth_, m, scale, slopes.transposed(), rows(head, kQuery).from(first), 1, key_grad);
    }
  }

  std::vector<Array> operands_;
  bool is_backward_, is_causal_;
  int64_t heads_, queries_, keys_, depth_, width_;
  ScoreKernels kernels_;
  int threads_ = 1;
};

// What a matrix product can read in place.
bool has_dense_rows(size_t input, const SymbolicLayout& layout) {
  if (input == kMask || layout.shape.size() < 4) return true;
  const Dim step = layout.strides[1], length = layout.shape[3];
  return (layout.strides[3] == 1 || length == 1) && (layout.shape[1] == 1 || !is_less(step, length));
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
