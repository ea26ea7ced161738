#include "runtime/kernel/quantized_product.h"

#include <algorithm>
#include <array>

#include "runtime/kernel/target.h"
#include "runtime/process/threads.h"

namespace glassine::kernel {
namespace {

constexpr int64_t kLineBytes = 64;
// Lines of the matrix that one pass over the sums adds.
constexpr int64_t kStreams = 8;
// Their sums and that many lines stay in the first-level cache while the rows take turns.
constexpr int64_t kBlockBytes = 1024;

// Some adjacent bytes of every line of one group's matrix.
template <class T>
struct Block {
  const T* rows;
  const int8_t* bytes;
  T* result;
  int64_t row_count, depth, line_bytes, width;
};

// With two integers to a byte, the sums of the high halves lie `width` after those of the low.
template <int kPerByte, int kLines, class T>
[[gnu::always_inline]] inline void add_lines(const T* factors, const int8_t* bytes, int64_t line_bytes,
                                             int64_t width, T* sums) {
  std::array<T, kLines> own;
  std::copy_n(factors, kLines, own.begin());
#pragma omp simd
  for (int64_t i = 0; i < width; ++i) {
    T low = 0, high = 0;
#pragma GCC unroll 8
    for (int line = 0; line < kLines; ++line) {
      const int32_t byte = bytes[line * line_bytes + i];  // NOLINT(bugprone-signed-char-misuse)
      low += own[line] * static_cast<T>(kPerByte == 1 ? byte : byte << 28 >> 28);
      high += own[line] * static_cast<T>(byte >> 4);
    }
    sums[i] += low;
    if constexpr (kPerByte == 2) sums[width + i] += high;
  }
}

template <int kPerByte, class T>
[[gnu::always_inline]] inline void multiply(const Block<T>& block) {
  const auto& [rows, bytes, result, row_count, depth, line_bytes, block_width] = block;
  const int64_t width = block_width;  // Clang's OpenMP cannot capture a structured binding.
  const auto sums_of = [&](int64_t row) { return block.result + row * block.line_bytes * kPerByte; };
  for (int64_t row = 0; row < row_count; ++row) std::fill_n(sums_of(row), width * kPerByte, 0);
  for (int64_t k = 0; k < depth;) {
    const bool has_enough = k + kStreams <= depth;
    for (int64_t row = 0; row < row_count; ++row) {
      const T* factors = rows + row * depth + k;
      if (has_enough) {
        add_lines<kPerByte, kStreams>(factors, bytes + k * line_bytes, line_bytes, width, sums_of(row));
      } else {
        add_lines<kPerByte, 1>(factors, bytes + k * line_bytes, line_bytes, width, sums_of(row));
      }
    }
    k += has_enough ? kStreams : 1;
  }
  for (int64_t row = 0; row < row_count && kPerByte == 2; ++row) {
    std::array<T, 2 * kBlockBytes> halves;
    T* const sums = sums_of(row);
    std::copy_n(sums, 2 * width, halves.begin());
#pragma omp simd
    for (int64_t i = 0; i < width; ++i) {
      sums[2 * i] = halves[i];
      sums[2 * i + 1] = halves[width + i];
    }
  }
}

template <int kPerByte, class T>
struct Variants {
  static void baseline(const Block<T>& block) { multiply<kPerByte>(block); }
  [[gnu::target("avx2,fma")]] static void avx2(const Block<T>& block) { multiply<kPerByte>(block); }
  [[gnu::target("avx512f,avx512bw,avx512vl,avx512dq")]] static void avx512(const Block<T>& block) {
    multiply<kPerByte>(block);
  }
  static auto best() { return std::array{baseline, avx2, avx512}[static_cast<size_t>(host_target().isa)]; }
};

template <class T>
class QuantizedProduct final : public Routine {
 public:
  QuantizedProduct(Arrays operands, const Shape& attributes)
      : groups_(operands[0].layout.shape[0]),
        rows_(operands[0].layout.shape[1]),
        depth_(operands[0].layout.shape[2]),
        line_bytes_(operands[1].layout.shape[2]),
        per_byte_(attributes[0]),
        multiply_(per_byte_ == 2 ? Variants<2, T>::best() : Variants<1, T>::best()),
        threads_(threads_for(static_cast<double>(flops()), kFlopsPerThread)) {}

  void run(Addresses addresses) const override {
    // The threads share out the columns of all groups, in whole cache lines.
    const int64_t per_group = (line_bytes_ + kLineBytes - 1) / kLineBytes, count = groups_ * per_group;
    parallel_for(threads_, [&](int chunk) {
      const int64_t end = count * (chunk + 1) / threads_;
      for (int64_t at = count * chunk / threads_; at < end;) {
        const int64_t group = at / per_group, first = at % per_group * kLineBytes;
        const int64_t width = std::min({kBlockBytes, line_bytes_ - first, (end - at) * kLineBytes});
        multiply_(
            {.rows = reinterpret_cast<const T*>(addresses[0]) + group * rows_ * depth_,
             .bytes = reinterpret_cast<const int8_t*>(addresses[1]) + group * depth_ * line_bytes_ + first,
             .result = reinterpret_cast<T*>(addresses[2]) + (group * rows_ * line_bytes_ + first) * per_byte_,
             .row_count = rows_,
             .depth = depth_,
             .line_bytes = line_bytes_,
             .width = width});
        at += (width + kLineBytes - 1) / kLineBytes;
      }
    });
  }
  int threads() const override { return threads_; }
  int64_t flops() const override { return 2 * groups_ * rows_ * depth_ * line_bytes_ * per_byte_; }

 private:
  int64_t groups_, rows_, depth_, line_bytes_, per_byte_;
  void (*multiply_)(const Block<T>&);
  int threads_;
};

std::unique_ptr<const Routine> bind_quantized(Arrays operands, const Shape& attributes) {
  return (operands[0].dtype == DType::float32 ? bind_as<QuantizedProduct<float>>
                                              : bind_as<QuantizedProduct<double>>)(operands, attributes);
}

}  // namespace

constexpr RoutineKind kQuantizedProduct{"matmul", recorder::Engine::matrix, row_major_only, bind_quantized};

}  // namespace glassine::kernel
