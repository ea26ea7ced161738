#include "runtime/profiling/peak_loops.h"

namespace glassine::profiling {
namespace {

// Memory that the compiler must take to be read and written by someone else.
inline void escape(const void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

// Independent chains, enough to fill every pipeline and few enough for 16 registers.
template <class T, size_t kBytes>
[[gnu::always_inline]] inline double multiply_add(int64_t rounds) {
  using Vector [[gnu::vector_size(kBytes)]] = T;
  constexpr int kChains = 12;
  Vector seeds[kChains + 2] = {};
  escape(seeds);
  const Vector factor = seeds[kChains], addend = seeds[kChains + 1];
  Vector chains[kChains];
#pragma GCC unroll 12
  for (int i = 0; i < kChains; ++i) chains[i] = seeds[i];
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Vector& chain : chains) chain = chain * factor + addend;
  }
#pragma GCC unroll 12
  for (int i = 0; i < kChains; ++i) seeds[i] = chains[i];
  escape(seeds);
  return 2.0 * kChains * kBytes / sizeof(T) * static_cast<double>(rounds);
}

template <size_t kBytes, bool kWrites>
[[gnu::always_inline]] inline void sweep(std::byte* data, size_t bytes, size_t passes) {
  using Vector [[gnu::vector_size(kBytes), gnu::may_alias]] = int32_t;
  for (size_t pass = 0; pass < passes; ++pass) {
    for (std::byte* block = data; block != data + bytes; block += kPeakLoopBytes) {
#pragma GCC unroll 32
      for (size_t offset = 0; offset < kPeakLoopBytes; offset += kBytes) {
        volatile Vector* vector = reinterpret_cast<Vector*>(block + offset);
        const Vector value = *vector;
        if constexpr (kWrites) *vector = value;
      }
    }
  }
}

// A function's target cannot be a template's argument.
#define GLASSINE_PEAK_LOOPS(Name, bytes, ...)                                                         \
  struct Name {                                                                                       \
    __VA_ARGS__ static double float32(int64_t rounds) { return multiply_add<float, bytes>(rounds); }  \
    __VA_ARGS__ static double float64(int64_t rounds) { return multiply_add<double, bytes>(rounds); } \
    __VA_ARGS__ static void read(std::byte* data, size_t size, size_t passes) {                       \
      sweep<bytes, false>(data, size, passes);                                                        \
    }                                                                                                 \
    __VA_ARGS__ static void update(std::byte* data, size_t size, size_t passes) {                     \
      sweep<bytes, true>(data, size, passes);                                                         \
    }                                                                                                 \
    static constexpr PeakLoops kLoops{float32, float64, read, update};                                \
  }

GLASSINE_PEAK_LOOPS(Baseline, 16, );
#if defined(__x86_64__)
GLASSINE_PEAK_LOOPS(Avx2, 32, [[gnu::target("avx2,fma")]]);
GLASSINE_PEAK_LOOPS(Avx512, 64, [[gnu::target("avx512f")]]);
#endif

}  // namespace

const PeakLoops& peak_loops() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return Avx512::kLoops;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Avx2::kLoops;
#endif
  return Baseline::kLoops;
}

}  // namespace glassine::profiling
