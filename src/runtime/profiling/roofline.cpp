#include "runtime/profiling/roofline.h"

#include <sys/mman.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <cstring>
#include <map>
#include <memory>

#include "base/fail.h"
#include "glassine/runtime.h"
#include "recorder/events.h"
#include "runtime/kernel/matmul.h"
#include "runtime/kernel/target.h"
#include "runtime/process/threads.h"
#include "runtime/profiling/peak_loops.h"

namespace glassine::profiling {
namespace {

namespace setting = recorder::format::setting;

constexpr size_t kSmallestBytes = 16 << 10, kLargestBytes = 64 << 20, kSizeRatio = 4;
// About half a millisecond each, which dwarfs the start of a team.
constexpr int64_t kMultiplyAddRounds = 200'000;
constexpr size_t kBytesPerTry = 32 << 20;

// By what follows the thread count in the setting's key.
using Rates = std::map<std::string, double>;

// The best of a few tries, since other work on the machine only ever slows one down.
template <class Work>
double best_rate(double amount, const Work& work) {
  double rate = 0;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    work();
    rate = std::max(rate,
                    amount / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return rate;
}

Rates measure_flops(int threads) {
  const auto rate_of = [&](double (*loop)(int64_t)) {
    return best_rate(loop(1) * kMultiplyAddRounds * threads,
                     [&] { parallel_for(threads, [&](int) { loop(kMultiplyAddRounds); }); });
  };
  return {{"float32", rate_of(peak_loops().multiply_add_float32)},
          {"float64", rate_of(peak_loops().multiply_add_float64)}};
}

// A size is given the rate of one a quarter as large, so that no kernel of that size can beat it.
Rates measure_bandwidth(int threads, std::byte* memory) {
  Rates rates;
  for (size_t bytes = kSmallestBytes; bytes <= kLargestBytes; bytes *= kSizeRatio) {
    const size_t share = std::max(bytes / threads / kPeakLoopBytes, size_t{1}) * kPeakLoopBytes;
    const size_t passes = std::max(kBytesPerTry / bytes, size_t{1});
    const auto rate_of = [&](void (*loop)(std::byte*, size_t, size_t), double transfers) {
      return best_rate(transfers * static_cast<double>(share * passes * threads), [&] {
        parallel_for(threads, [&](int thread) { loop(memory + thread * share, share, passes); });
      });
    };
    rates[std::to_string(bytes * kSizeRatio)] =
        std::max(rate_of(peak_loops().read, 1), rate_of(peak_loops().update, 2));
  }
  return rates;
}

// Its instructions differ from one processor to the next, so a large product stands for the peak.
double bfloat16_flops_per_thread(std::byte* memory) {
  constexpr int64_t kSize = 1024;
  const Layout square = Layout::row_major({kSize, kSize});
  const std::array<kernel::Array, 3> arrays{
      {{DType::bfloat16, square}, {DType::bfloat16, square}, {DType::float32, square}}};
  const std::array addresses{memory, memory + 2 * kSize * kSize, memory + 4 * kSize * kSize};
  const auto product = kernel::kMatmul.bind(arrays, {});
  return best_rate(static_cast<double>(product->flops()), [&] { product->run(addresses); }) /
         product->threads();
}

// Powers of two and the whole team are measured; the counts between them lie on straight lines.
template <class Measure>
void note_rates(std::string_view prefix, int team, const Measure& measure) {
  Rates lower;
  for (int below = 0, threads = 1; below < team; below = threads, threads = std::min(2 * threads, team)) {
    const Rates upper = measure(threads);
    for (int count = below + 1; count <= threads; ++count) {
      for (const auto& [key, rate] : upper) {
        const double between =
            std::lerp(lower[key], rate, static_cast<double>(count - below) / (threads - below));
        recorder::note(fmt::format("{}{}/{}", prefix, count, key), fmt::format("{:.0f}", between));
      }
    }
    lower = upper;
  }
}

void measure_all(int team) {
  const recorder::Span span(recorder::host_site("profiler", "measure_roofline"));
  // Not the allocator's, whose cache would keep it.
  void* pages = ::mmap(nullptr, kLargestBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return;
  const auto unmap = [](std::byte* mapped) { ::munmap(mapped, kLargestBytes); };
  const std::unique_ptr<std::byte, decltype(unmap)> memory(static_cast<std::byte*>(pages), unmap);
  ::madvise(pages, kLargestBytes, MADV_HUGEPAGE);
  const size_t share = kLargestBytes / team;
  parallel_for(team, [&](int thread) { std::memset(memory.get() + thread * share, 0, share); });

  const double bfloat16 = kernel::host_target().has_bfloat16() ? bfloat16_flops_per_thread(memory.get()) : 0;
  note_rates(setting::kFlopsPrefix, team, [&](int threads) {
    Rates rates = measure_flops(threads);
    rates["bfloat16"] = std::max(rates["float32"], bfloat16 * threads);
    return rates;
  });
  note_rates(setting::kBandwidthPrefix, team,
             [&](int threads) { return measure_bandwidth(threads, memory.get()); });
}

}  // namespace

void measure_roofline() noexcept {
  static std::atomic<int> measured_team{0};
  const int team = runtime::get_num_threads();
  int measured = measured_team.load(std::memory_order_relaxed);
  if (team <= measured || !measured_team.compare_exchange_strong(measured, team)) return;
  try {
    measure_all(team);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): kernels then show no share.
  }
}

}  // namespace glassine::profiling
