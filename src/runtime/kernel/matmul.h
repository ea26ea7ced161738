// float32 matrix products, through oneDNN 2.6 or 3.x.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "runtime/kernel/launch.h"
#include "runtime/tensor/layout.h"

namespace glassine::kernel {

class Matmul {
 public:
  // [batch..., m, k] times [batch..., k, n], with any strides. The result is row-major.
  Matmul(const Layout& left, const Layout& right);

  // For one thread at a time.
  void run(std::byte* left, std::byte* right, std::byte* result) const;
  int threads() const;
  int64_t flops() const { return 2 * product(batch_) * m_ * n_ * k_; }

 private:
  class Primitive;
  struct Factor {
    Layout layout;                  // As oneDNN sees it.
    std::optional<Launch> packing;  // Where that is a copy.

    void pack();
    int64_t offset_of(int64_t matrix) const;
  };

  std::array<Factor, 2> factors_;
  Shape batch_;
  int64_t m_, n_, k_;
  std::vector<std::shared_ptr<const Primitive>> primitives_;  // One per chunk of the batch.
};

}  // namespace glassine::kernel
