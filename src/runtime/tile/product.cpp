#include "runtime/tile/product.h"

#include <cstring>

#include "runtime/kernel/product/panels.h"
#include "runtime/kernel/product/workspace.h"
#include "runtime/memory/allocator.h"
#include "runtime/ops/op.h"
#include "runtime/process/threads.h"
#include "runtime/tile/frame.h"

namespace glassine::tiles {
namespace {

// One of m, k and n.
struct Extent {
  int64_t size, inner, outer;

  int64_t outer_tiles() const { return size == 0 ? 0 : (size - 1) / outer + 1; }
  // Calls `visit(first, length)` for the inner tiles of an outer one.
  template <class Visit>
  void for_inner_tiles(int64_t outer_tile, const Visit& visit) const {
    const int64_t start = outer_tile * outer, end = start + std::min(outer, size - start);
    for (int64_t first = start; first < end; first += std::min(inner, end - first))
      visit(first, std::min(inner, end - first));
  }
};

// One of a batch of matrices.
kernel::Strided<float> matrix_of(std::byte* data, const Layout& layout, int64_t matrix) {
  const size_t row_axis = layout.shape.size() - 2;
  int64_t offset = 0;
  for (size_t axis = row_axis; axis-- > 0; matrix /= layout.shape[axis])
    offset += matrix % layout.shape[axis] * layout.strides[axis];
  return {reinterpret_cast<float*>(data) + offset, layout.strides[row_axis], layout.strides.back()};
}

class TiledProduct final : public kernel::Routine {
 public:
  TiledProduct(kernel::Arrays operands, const Shape& attributes)
      : left_(operands[0].layout), right_(operands[1].layout) {
    const Shape& shape = operands[2].layout.shape;
    batch_ = product(Shape(shape.begin(), shape.end() - 2));
    m_ = {shape[shape.size() - 2], attributes[0], attributes[1]};
    k_ = {operands[0].layout.shape.back(), attributes[2], attributes[3]};
    n_ = {shape.back(), attributes[4], attributes[5]};
    splits_k_ = attributes[6] != 0;
    threads_ =
        static_cast<int>(std::clamp<int64_t>(splits_k_ ? k_.outer_tiles() : result_tiles(), 1,
                                             threads_for(static_cast<double>(flops()), kFlopsPerThread)));
  }

  void run(kernel::Addresses addresses) const override {
    auto* const result = reinterpret_cast<float*>(addresses[2]);
    const int64_t count = batch_ * m_.size * n_.size;
    if (k_.size == 0) std::fill_n(result, count, 0);
    const int64_t extra_sums = splits_k_ ? threads_ - 1 : 0;
    const memory::Block block =
        extra_sums > 0 ? memory::Block(extra_sums * count * sizeof(float)) : memory::Block();
    auto* const sums = reinterpret_cast<float*>(block.data());
    const kernel::Addresses factors = addresses.first(2);
    parallel_for_throwing(threads_, [&](int thread) {
      const auto share = [&](int64_t tiles, bool is_shared) {
        if (!is_shared) return Range{0, tiles};
        return Range{start_of_piece(tiles, threads_, thread), start_of_piece(tiles, threads_, thread + 1)};
      };
      const auto [first, end] = share(result_tiles(), !splits_k_);
      for (int64_t tile = first; tile < end; ++tile) {
        multiply(factors, tile, share(k_.outer_tiles(), splits_k_),
                 splits_k_ && thread > 0 ? sums + (thread - 1) * count : result);
      }
    });
    for (const float* sum = sums; sum != sums + extra_sums * count; sum += count) {
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) result[i] += sum[i];
    }
  }
  int threads() const override { return threads_; }
  int64_t flops() const override { return 2 * batch_ * m_.size * n_.size * k_.size; }

 private:
  struct Range {
    int64_t first, end;
  };

  int64_t result_tiles() const { return batch_ * m_.outer_tiles() * n_.outer_tiles(); }

  // One outer tile of the result, over some outer tiles of k.
  void multiply(kernel::Addresses factors, int64_t tile, Range depths, float* result) const {
    const int64_t matrix = tile / n_.outer_tiles() / m_.outer_tiles();
    const kernel::Strided<float> left = matrix_of(factors[0], left_, matrix),
                                 right = matrix_of(factors[1], right_, matrix);
    const kernel::Strided<float> sums{result + matrix * m_.size * n_.size, n_.size};
    const kernel::Workspace room(
        kernel::Panels<float>::room_for(std::min(k_.inner, k_.size), std::min(n_.inner, n_.size)) *
        sizeof(float));
    for (int64_t depth = depths.first; depth < depths.end; ++depth) {
      n_.for_inner_tiles(tile % n_.outer_tiles(), [&](int64_t column, int64_t columns) {
        k_.for_inner_tiles(depth, [&](int64_t first, int64_t length) {
          // Short rows that follow each other are as good as a copy.
          const kernel::Panels<float> panels(right.from(first, column), length, columns, room.as<float>(),
                                             std::abs(right.row_stride) <= kernel::kMostPanelWidth);
          m_.for_inner_tiles(tile / n_.outer_tiles() % m_.outer_tiles(), [&](int64_t row, int64_t rows) {
            panels.multiply({rows, columns, length, left.from(row, first), sums.from(row, column), 1,
                             first != depths.first * k_.outer});
          });
        });
      });
    }
  }

  Layout left_, right_;
  int64_t batch_ = 1;
  Extent m_{}, k_{}, n_{};
  bool splits_k_ = false;
  int threads_ = 1;
};

constexpr kernel::RoutineKind kRoutine{"matmul", recorder::Engine::matrix, kernel::any_strides,
                                       kernel::bind_as<TiledProduct>};

// `batch`, and then the last two sizes of `matrices`.
Dims batched(const Dims& batch, const Dims& matrices) {
  Dims shape(batch.begin(), batch.end() - 2);
  shape.append(matrices.end() - 2, matrices.end());
  return shape;
}

}  // namespace

constexpr Op kTiledProduct{
    .name = "tiled_product",
    .arguments = {{{"input"}, {"mat2"}}},
    .infer = [](const Call& c) -> Specs {
      const Dims &a = c.inputs[0].shape, &b = c.inputs[1].shape;
      std::optional<Dims> shape = graph::broadcast_shapes({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
      if (!shape) c.reject_shape(1, "batch axes that broadcast with those of the input's " + to_string(a));
      shape->push_back(a[a.size() - 2]);
      shape->push_back(b.back());
      return {{*shape, DType::float32}};
    },
    .lower =
        [](const Lowering& l) {
          const Dims& shape = l.results[0].shape;
          const auto factor = [&](size_t i) {
            return broadcast(l.operand(i), batched(shape, l.inputs[i].shape));
          };
          return graph::call(kRoutine, {factor(0), factor(1)}, l.attributes, {{shape, DType::float32}});
        },
};

}  // namespace glassine::tiles
