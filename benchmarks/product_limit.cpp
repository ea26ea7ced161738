// The limit of the training rows: oneDNN's product of 1024-square matrices, on the processors that it is held
// to. It answers as the contenders in models.py do.
#include <oneapi/dnnl/dnnl.h>

#include <chrono>
#include <iostream>
#include <string>

#include "runtime/kernel/product/library_product.h"
#include "runtime/memory/allocator.h"

int main() {
  using namespace glassine;
  using Clock = std::chrono::steady_clock;
  constexpr int64_t kSize = 1024, kElements = kSize * kSize;
  constexpr std::chrono::milliseconds kRound(200);
  const kernel::Array square{DType::float32, Layout::row_major({kSize, kSize})};
  const auto product = kernel::bind_library_product(std::array{square, square, square});
  const memory::Block factor(kElements * sizeof(float)), result(kElements * sizeof(float));
  for (int64_t i = 0; i < kElements; ++i)
    reinterpret_cast<float*>(factor.data())[i] = static_cast<float>(i % 97) / 97;

  const dnnl_version_t& version = *dnnl_version();
  std::cout << R"({"version": ")" << version.major << '.' << version.minor << "\"}\n" << std::flush;
  for (std::string line; std::getline(std::cin, line);) {
    const Clock::time_point start = Clock::now();
    int count = 0;
    for (; Clock::now() - start < kRound; ++count)
      product->run(std::array{factor.data(), factor.data(), result.data()});
    std::cout << std::chrono::duration<double>(Clock::now() - start).count() / count << '\n' << std::flush;
  }
}
