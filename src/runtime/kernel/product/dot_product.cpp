#include "runtime/kernel/product/dot_product.h"

#include "runtime/kernel/product/blocking.h"
#include "runtime/kernel/product/micro_kernels.h"
#include "runtime/process/threads.h"

namespace glassine::kernel {
namespace {

class DotProduct final : public Routine {
 public:
  DotProduct(const Contraction& c, int threads)
      : rows_(c.rows()),
        columns_(c.columns()),
        depth_(c.depth()),
        a_stride_(*c.a_rows.stride()),
        b_stride_(*c.b_columns.stride()),
        is_wide_(columns_ > rows_),
        longer_{std::max(rows_, columns_), kLineBytes / sizeof(float)} {
    longer_.parts = static_cast<int>(std::min<int64_t>(threads, divide_up(longer_.size, longer_.unit)));
  }

  void run(Addresses addresses) const override { run_reporting(addresses, {}); }
  bool reports_blocks() const override { return true; }
  void run_reporting(Addresses addresses, const BlockListener& listener) const override {
    const auto floats = [&](int operand) { return reinterpret_cast<float*>(addresses[operand]); };
    const auto multiply = micro_kernels<float>().dot;
    parallel_for(threads(), [&](int thread) {
      const Range own = longer_.part(thread);
      const Range rows = is_wide_ ? Range{0, rows_} : own, columns = is_wide_ ? own : Range{0, columns_};
      // The larger factor goes by once.
      const int64_t step = is_wide_ ? kDotColumns : 12;
      for (int64_t first = own.first; first < own.end(); first += step) {
        const Range part{first, std::min(step, own.end() - first)};
        const Range i = is_wide_ ? rows : part, j = is_wide_ ? part : columns;
        multiply({i.count, j.count, depth_, floats(0) + i.first * a_stride_, floats(1) + j.first * b_stride_,
                  floats(2) + i.first * columns_ + j.first, a_stride_, b_stride_, columns_});
      }
      if (listener) listener(rows, columns);
    });
  }
  int threads() const override { return longer_.parts; }
  int64_t flops() const override { return 2 * rows_ * columns_ * depth_; }

  // As Blocking::cycles.
  double cycles() const {
    constexpr double kVectorsToAddUp = 3.5, kCyclesPerVector = 0.6;
    const int64_t outputs =
        is_wide_ ? rows_ * longer_.longest() : longer_.longest() * round_up(columns_, kDotColumns);
    const auto vectors = static_cast<double>(divide_up(depth_, micro_kernels<float>().lanes));
    return (static_cast<double>(outputs) * kCyclesPerVector + static_cast<double>(longer_.longest()) * 2) *
           (vectors + kVectorsToAddUp);
  }

 private:
  int64_t rows_, columns_, depth_, a_stride_, b_stride_;
  bool is_wide_;
  Split longer_;
};

}  // namespace

std::unique_ptr<const Routine> bind_dot_product(const Contraction& c) {
  // The smaller factor is read again and again, from the second-level cache at worst. Longer sums would also
  // round too much.
  constexpr int64_t kMostSide = 24, kMostElements = 1 << 16, kMostDepth = 16384;
  const int64_t side = std::min(c.rows(), c.columns());
  if (!c.a_depth.is_adjacent() || !c.b_depth.is_adjacent() || side > kMostSide || c.depth() > kMostDepth ||
      side * c.depth() > kMostElements)
    return nullptr;
  const int threads = threads_worth(c);
  auto product = std::make_unique<DotProduct>(c, threads);
  const MicroKernels<float>& kernels = micro_kernels<float>();
  const Blocking blocked = choose_blocking(c, {sizeof(float), kernels.lanes, kernels.panel_width}, threads);
  return product->cycles() < blocked.cycles ? std::move(product) : nullptr;
}

}  // namespace glassine::kernel
