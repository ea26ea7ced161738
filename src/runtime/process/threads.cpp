#include "runtime/process/threads.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "base/cpu_count.h"
#include "base/fail.h"
#include "glassine/runtime.h"
#include "recorder/recorder.h"
#include "runtime/process/spin_bound.h"

namespace glassine {
namespace {

constexpr int kMaxThreads = 1024;

constinit thread_local bool is_serial = false;
constinit std::atomic<bool> is_count_chosen{false};

int initial_thread_count() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  const long asked = text ? std::strtol(text, nullptr, 10) : 0;  // OpenMP itself reports a bad value.
  if (asked > 0) is_count_chosen = true;
  return static_cast<int>(std::min<long>(asked > 0 ? asked : usable_cpu_count(), kMaxThreads));
}

std::atomic<int>& thread_count() {
  static std::atomic<int> count{initial_thread_count()};
  return count;
}

[[gnu::constructor]] void prepare_openmp() {
  forget_spin_bound();
  // A forked child inherits OpenMP's idea of a team but not its threads, and would wait for them for ever.
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
}

}  // namespace

int runtime::get_num_threads() { return thread_count().load(std::memory_order_relaxed); }

void runtime::set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    fail({"set_num_threads", "count", std::to_string(count), fmt::format("1 to {}", kMaxThreads)});
  }
  thread_count() = count;
  is_count_chosen = true;
}

void lower_default_threads(int count) {
  const int present = runtime::get_num_threads();
  if (!is_count_chosen) thread_count() = std::clamp(count, 1, present);
}

bool is_in_parallel_region() { return omp_get_level() > 0; }

void detail::run_parallel(int chunks, void (*run)(const void*, int), const void* body) {
  static const recorder::SiteId site = recorder::host_site("worker", "part of a kernel");
  // Always the whole team: libgomp ends and restarts threads whenever the team's size changes.
#pragma omp parallel num_threads(runtime::get_num_threads())
  for (int chunk = omp_get_thread_num(); chunk < chunks; chunk += omp_get_num_threads()) {
    const recorder::Span span(site, recorder::Feature::internals);
    run(body, chunk);
  }
}

SerialWork::SerialWork() : was_serial_(std::exchange(is_serial, true)) {}

SerialWork::~SerialWork() { is_serial = was_serial_; }

int threads_for(double work, double grain) {
  if (is_serial) return 1;
  return static_cast<int>(std::clamp<double>(work / grain, 1, runtime::get_num_threads()));
}

LibraryThreads::LibraryThreads(int count) : previous_(omp_get_max_threads()) { omp_set_num_threads(count); }

LibraryThreads::~LibraryThreads() { omp_set_num_threads(previous_); }

}  // namespace glassine
