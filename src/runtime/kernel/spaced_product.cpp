#include "runtime/kernel/spaced_product.h"

#include "runtime/kernel/onednn.h"
#include "runtime/kernel/target.h"
#include "runtime/memory/allocator.h"
#include "runtime/process/threads.h"

namespace glassine::kernel {
namespace {

constexpr int64_t kLineFloats = memory::kAlignment / sizeof(float);
// So many rows are copied at a time, and are still in the cache when they are multiplied.
constexpr int64_t kRowsInCopy = 128;

// Some columns of a factor whose rows the sum runs down.
struct Band {
  const float* data;
  int64_t stride, columns;

  bool is_crowded() const { return stride % 256 == 0; }
  // An odd number of cache lines.
  int64_t spaced_stride() const { return ((columns + kLineFloats - 1) / kLineFloats | 1) * kLineFloats; }
  int64_t copy_floats() const { return is_crowded() ? kRowsInCopy * spaced_stride() : 0; }

  Band rows(int64_t first, int64_t count, float* copy) const {
    if (!is_crowded()) return {data + first * stride, stride, columns};
    for (int64_t row = 0; row < count; ++row)
      std::copy_n(data + (first + row) * stride, columns, copy + row * spaced_stride());
    return {copy, spaced_stride(), columns};
  }
};

class SpacedProduct final : public Routine {
 public:
  SpacedProduct(Band left, Band right, int64_t depth, int threads)
      : left_(left), right_(right), depth_(depth), threads_(threads) {
    onednn::engine();  // It holds oneDNN to our instruction set.
  }

  void run(Addresses addresses) const override {
    const LibraryThreads serial(1);
    parallel_for_throwing(threads_, [&](int thread) {
      Band left = left_, right = right_;
      left.data = reinterpret_cast<const float*>(addresses[0]);
      right.data = reinterpret_cast<const float*>(addresses[1]);
      // Threads share out the wider factor, in whole cache lines.
      Band& shared = left.columns >= right.columns ? left : right;
      const auto border = [columns = shared.columns, this](int64_t part) {
        return part == threads_ ? columns : columns / kLineFloats * part / threads_ * kLineFloats;
      };
      shared.data += border(thread);
      shared.columns = border(thread + 1) - border(thread);
      multiply(
          left, right,
          reinterpret_cast<float*>(addresses[2]) + border(thread) * (&shared == &left ? right_.columns : 1));
    });
  }
  int threads() const override { return threads_; }
  int64_t flops() const override { return 2 * left_.columns * right_.columns * depth_; }

 private:
  void multiply(const Band& left, const Band& right, float* result) const {
    const memory::Block scratch((left.copy_floats() + right.copy_floats()) * sizeof(float));
    auto* const copies = reinterpret_cast<float*>(scratch.data());
    for (int64_t first = 0; first < depth_; first += kRowsInCopy) {
      const int64_t count = std::min(kRowsInCopy, depth_ - first);
      const Band a = left.rows(first, count, copies),
                 b = right.rows(first, count, copies + left.copy_floats());
      onednn::check(dnnl_sgemm('T', 'N', a.columns, b.columns, count, 1, a.data, a.stride, b.data, b.stride,
                               first == 0 ? 0 : 1, result, right_.columns));
    }
  }

  Band left_, right_;
  int64_t depth_;
  int threads_;
};

}  // namespace

std::unique_ptr<const Routine> bind_spaced_product(Arrays operands) {
  // Below the first two a copy does not pay, and above the third oneDNN makes its own.
  constexpr int64_t kLeastColumns = 32, kLeastDepth = 128, kMostNarrower = 512;
  const Layout &a = operands[0].layout, &b = operands[1].layout;
  if (host_target().isa != Isa::avx2 || operands[0].dtype != DType::float32 || a.shape.size() != 2 ||
      a.strides[0] != 1 || b.strides[1] != 1)
    return nullptr;
  const Band left{nullptr, a.strides[1], a.shape[0]}, right{nullptr, b.strides[0], b.shape[1]};
  const int64_t depth = a.shape[1], narrower = std::min(left.columns, right.columns);
  const int threads =
      threads_for(2.0 * static_cast<double>(left.columns * right.columns * depth), kFlopsPerThread);
  const bool suits = (left.is_crowded() || right.is_crowded()) && left.stride >= left.columns &&
                     right.stride >= right.columns && depth >= kLeastDepth && narrower >= kLeastColumns &&
                     narrower <= kMostNarrower &&
                     std::max(left.columns, right.columns) >= kLeastColumns * threads;
  return suits ? std::make_unique<SpacedProduct>(left, right, depth, threads) : nullptr;
}

}  // namespace glassine::kernel
