#include "base/instruction_sets.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/fail.h"

namespace glassine {
namespace {

constexpr std::array<std::string_view, 3> kIsaNames{"baseline", "avx2", "avx512"};

}  // namespace

std::string_view isa_name(Isa isa) { return kIsaNames[static_cast<size_t>(isa)]; }

// Not by __builtin_cpu_supports, which in GCC 12 knows only Intel's and AMD's processors.
Isa best_isa() {
#if defined(__x86_64__)
  const auto has = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
    return Isa::baseline;
  // The registers that the operating system saves.
  constexpr unsigned kYmmState = 0x06, kZmmState = 0xE0;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!has(saved, kYmmState) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has(b, bit_AVX2))
    return Isa::baseline;
  return has(saved, kZmmState) && has(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL)
             ? Isa::avx512
             : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

Isa chosen_isa() {
  const Isa best = best_isa();
  const char* asked = std::getenv("GLASSINE_ISA");
  if (asked == nullptr || *asked == '\0') return best;
  const auto level = std::ranges::find(kIsaNames, asked) - kIsaNames.begin();
  if (level > static_cast<int>(best)) {
    fail(ErrorKind::value,
         fmt::format("GLASSINE_ISA is '{}'; of baseline, avx2 and avx512 this processor runs up to {}", asked,
                     isa_name(best)));
  }
  return static_cast<Isa>(level);
}

}  // namespace glassine
