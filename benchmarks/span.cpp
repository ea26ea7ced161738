// The cost of one span on one thread, beside the two clock reads that any span needs.
#include <benchmark/benchmark.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "recorder/control.h"
#include "recorder/recorder.h"

namespace {

namespace recorder = glassine::recorder;

void two_clock_reads(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(recorder::now());
    benchmark::DoNotOptimize(recorder::now());
  }
}

void time_spans(benchmark::State& state, bool enabled) {
  recorder::set_enabled(enabled);
  const recorder::SiteId site = recorder::kernel_site({.name = "add", .type = "add"});
  {
    const recorder::Span opens_the_capture(site);
  }
  if (recorder::enabled() != enabled) state.SkipWithError("the capture could not be written");
  for ([[maybe_unused]] auto iteration : state) {
    const recorder::Span span(site);
    benchmark::ClobberMemory();
  }
}

void span_on(benchmark::State& state) { time_spans(state, true); }
void span_off(benchmark::State& state) { time_spans(state, false); }

BENCHMARK(two_clock_reads);
BENCHMARK(span_on);
BENCHMARK(span_off);

}  // namespace

int main(int argc, char** argv) {
  // A shorter default, since every span takes room on the disk. It still fills the ring a hundred times.
  std::string default_time = "--benchmark_min_time=0.1";
  std::vector<char*> arguments(argv, argv + argc);
  arguments.insert(arguments.begin() + 1, default_time.data());
  ++argc;
  benchmark::Initialize(&argc, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(argc, arguments.data())) return 2;

  std::string folder = std::filesystem::temp_directory_path() / "glassine-span-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) {
    std::perror(folder.c_str());
    return 2;
  }
  recorder::start({.folder = folder});
  benchmark::RunSpecifiedBenchmarks();
  std::filesystem::remove_all(folder);
}
