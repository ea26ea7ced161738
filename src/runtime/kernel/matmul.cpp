#include "runtime/kernel/matmul.h"

#include <array>
#include <cstring>

#include "runtime/kernel/product/blocked_product.h"
#include "runtime/kernel/product/dot_product.h"
#include "runtime/kernel/product/library_product.h"
#include "runtime/kernel/product/row_products.h"
#include "runtime/process/threads.h"

namespace glassine::kernel {
namespace {

IndexMap batch_of(const Layout& layout) {
  IndexMap batch;
  for (size_t i = 0; i + 2 < layout.shape.size(); ++i) batch.add(layout.shape[i], layout.strides[i]);
  return batch;
}

Contraction contraction_of(Arrays operands) {
  const auto axis = [&](size_t operand, int from_end) {
    const Layout& layout = operands[operand].layout;
    return IndexMap(layout.shape.end()[-from_end], layout.strides.end()[-from_end]);
  };
  return {axis(0, 2), axis(0, 1), axis(1, 2), axis(1, 1), axis(2, 2), axis(2, 1)};
}

int64_t flops_of(Arrays operands) {
  return 2 * product(operands[2].layout.shape) * operands[0].layout.shape.back();
}

class EmptyProduct final : public Routine {
 public:
  EmptyProduct(Arrays operands, const Shape&)
      : bytes_(product(operands[2].layout.shape) * item_size(operands[2].dtype)) {}

  void run(Addresses addresses) const override { std::memset(addresses[2], 0, bytes_); }
  int threads() const override { return 1; }
  int64_t flops() const override { return 0; }

 private:
  int64_t bytes_;
};

template <class T>
class OwnProduct final : public Routine {
 public:
  OwnProduct(Arrays operands, const Shape&)
      : OwnProduct(operands, threads_worth(contraction_of(operands), batch_of(operands[0].layout).size())) {}
  OwnProduct(Arrays operands, int threads)
      : batches_{batch_of(operands[0].layout), batch_of(operands[1].layout), batch_of(operands[2].layout)},
        flops_(flops_of(operands)),
        batch_{batches_[0].size(), 1, batches_[0].size() >= threads ? threads : 1},
        product_(contraction_of(operands), threads / batch_.parts) {}

  void run(Addresses addresses) const override {
    parallel_for_throwing(batch_.parts, [&](int chunk) {
      const Range own = batch_.part(chunk);
      for (int64_t i = own.first; i < own.end(); ++i) multiply(addresses, i, nullptr);
    });
  }
  bool reports_blocks() const override { return batch_.size == 1; }
  void run_reporting(Addresses addresses, const BlockListener& listener) const override {
    multiply(addresses, 0, &listener);
  }
  int threads() const override { return batch_.parts * product_.threads(); }
  int64_t flops() const override { return flops_; }

 private:
  void multiply(Addresses addresses, int64_t matrix, const BlockListener* listener) const {
    const auto at = [&](size_t i) { return reinterpret_cast<T*>(addresses[i]) + batches_[i].at(matrix); };
    product_.run({.a = at(0), .b = at(1), .c = at(2), .listener = listener});
  }

  std::array<IndexMap, 3> batches_;
  int64_t flops_;
  Split batch_;
  BlockedProduct<T> product_;
};

bool is_row_times_weight(Arrays operands) {
  constexpr int64_t kMinColumns = 16, kMaxDepth = 16384;  // Longer sums would round too much.
  const Contraction c = contraction_of(operands);
  return c.depth() > 1 && c.depth() <= kMaxDepth && c.columns() >= kMinColumns && c.a_depth.is_adjacent() &&
         c.b_depth.is_adjacent() && product(operands[0].layout.shape) == c.depth();
}

// One row times a dense layer's weight, as in decoding a token.
template <class Element>
class RowTimesWeight final : public Routine {
 public:
  RowTimesWeight(Arrays operands, const Shape&)
      : depth_(operands[0].layout.shape.back()),
        stride_(operands[1].layout.strides.back()),
        columns_{operands[1].layout.shape.back(), 1,
                 threads_for(static_cast<double>(flops_of(operands)), kFlopsPerThread)} {}

  void run(Addresses addresses) const override {
    const auto floats = [&](int operand) { return reinterpret_cast<float*>(addresses[operand]); };
    parallel_for(columns_.parts, [&](int chunk) {
      const auto [first, count] = columns_.part(chunk);
      row_products(reinterpret_cast<const Element*>(addresses[1]) + first * stride_, stride_, count,
                   floats(0), depth_, floats(2) + first);
    });
  }
  int threads() const override { return columns_.parts; }
  int64_t flops() const override { return 2 * depth_ * columns_.size; }

 private:
  int64_t depth_, stride_;
  Split columns_;
};

// oneDNN streams a matrix faster where nothing of it is used twice.
bool is_large_matrix_times_vector(const Contraction& c) {
  constexpr int64_t kLeastElements = 1 << 18;
  return std::min(c.rows(), c.columns()) == 1 && c.flops() >= 2 * kLeastElements;
}

std::unique_ptr<const Routine> bind_product(Arrays operands, const Shape& attributes) {
  if (flops_of(operands) == 0) return bind_as<EmptyProduct>(operands, attributes);
  if (operands[0].dtype == DType::float64) return bind_as<OwnProduct<double>>(operands, attributes);
  if (operands[0].dtype == DType::bfloat16) return bind_library_product(operands);
  if (is_row_times_weight(operands)) return bind_as<RowTimesWeight<float>>(operands, attributes);
  const Contraction contraction = contraction_of(operands);
  if (batch_of(operands[0].layout).size() == 1) {
    if (std::unique_ptr<const Routine> dots = bind_dot_product(contraction)) return dots;
  }
  if (is_large_matrix_times_vector(contraction)) return bind_library_product(operands);
  return bind_as<OwnProduct<float>>(operands, attributes);
}

}  // namespace

constexpr RoutineKind kMatmul{"matmul",    recorder::Engine::matrix, any_strides, bind_product, nullptr,
                              Parts::tiles};

constexpr RoutineKind kRowTimesBfloat16{
    "matmul", recorder::Engine::matrix, row_major_only, [](Arrays operands, const Shape& attributes) {
      std::array arrays{operands[0], operands[1], operands[2]};
      arrays[1].layout = *arrays[1].layout.after({ViewKind::permute, {1, 0}});
      return bind_as<RowTimesWeight<uint16_t>>(arrays, attributes);
    }};

}  // namespace glassine::kernel
