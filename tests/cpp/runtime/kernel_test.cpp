// Generated code, at the edges of memory and for processors that the host may not be.
#include <glassine/ops.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/kernel/codegen.h"

namespace glassine::kernel {
namespace {

// Any access past the tensor's last element faults.
Tensor before_guard_page(const Shape& shape, int64_t elements, DType dtype) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  auto* pages =
      static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + page, page, PROT_NONE);
  return Tensor::from_memory({.data = pages + page - elements * item_size(dtype),
                              .dtype = dtype,
                              .shape = shape,
                              .owner = {pages, [=](void* start) { munmap(start, 2 * page); }}});
}

TEST(Kernel, TailsTouchNothingBeyondTheTensor) {
  for (const DType dtype : {DType::uint8, DType::float16, DType::float32, DType::float64}) {
    for (int64_t length = 1; length < 36; ++length) {
      const Tensor x = before_guard_page({3, length}, 3 * length, dtype);
      const Tensor indices = before_guard_page({length}, length, DType::int32);
      assign(x, 1);
      add_(slice(x, 1, (length - 1) % 2, {}, 2), 1);
      const int64_t expected = 3 * (length + (length + 1) / 2);
      EXPECT_EQ(sum(x).item<int64_t>(), expected);
      EXPECT_EQ(sum(sum(x, {0})).item<int64_t>(), expected);
      EXPECT_EQ(sum(gather(x, indices, 1)).item<int64_t>(), 3 * length * (1 + length % 2));
    }
  }
}

#if defined(__x86_64__)
TEST(Kernel, CompilesForEveryInstructionSet) {
  for (const Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      const Body body{
          .instructions = {{Opcode::load, DType::int64},
                           {.opcode = Opcode::gather, .dtype = DType::float16, .a = 0, .immediate = 1},
                           {Opcode::cast, dtype, 1},
                           {Opcode::erf, dtype, 2},
                           {Opcode::log, dtype, 3},
                           {Opcode::cast, DType::bfloat16, 4}},
          .stores = {{StoreKind::sum, 2, 4}, {StoreKind::assign, 3, 5}}};
      const Loops loops{2, 1, 1, {Stride::unit, Stride::zero, Stride::zero, Stride::other}};
      EXPECT_TRUE(compile_object(body, loops, generic_target(isa), "kernel").starts_with("\177ELF"));
    }
  }
}
#endif

}  // namespace
}  // namespace glassine::kernel
