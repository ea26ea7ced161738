// Races 16 recording threads against forks, thread exits, starts and stops, and a disk that fills and
// empties. Usage: stress FOLDER. It prints how many events the recorder took on.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <thread>

#include "recorder/control.h"
#include "recorder/events.h"

namespace {

namespace recorder = glassine::recorder;

constexpr int kThreads = 16, kRounds = 60;

std::atomic<int64_t>* attempted = nullptr;  // Shared with the forked children.
std::atomic<bool> failed = false;

// A sanitizer's allocator is not safe across a fork, so under one, forks wait for those who allocate.
std::unique_lock<std::mutex> keep_from_forking() {
#ifdef GLASSINE_SANITIZED
  static std::mutex mutex;
  return std::unique_lock(mutex);
#else
  return {};
#endif
}

void record(recorder::SiteId site, int events) {
  const recorder::TextArguments text("an event that takes several slots");
  int64_t taken = 0;
  for (int i = 0; i < events; ++i) {
    if (!recorder::enabled()) continue;
    const uint64_t start = recorder::now();
    taken += i % 5 == 0 ? recorder::finish_span(site, start, text.get()) : recorder::finish_span(site, start);
  }
  *attempted += taken;
}

void limit_file_size(rlim_t bytes) {
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  limit.rlim_cur = std::min(bytes, limit.rlim_max);
  ::setrlimit(RLIMIT_FSIZE, &limit);
}

void fork_and_record(recorder::SiteId site) {
  std::unique_lock guard = keep_from_forking();
  const pid_t child = ::fork();
  if (child == 0) {
    limit_file_size(RLIM_INFINITY);
    record(site, 300);
    ::_exit(0);
  }
  guard = {};
  int status = -1;
  if (::waitpid(child, &status, 0) != child || status != 0) failed = true;
}

void start_and_stop(const std::string& folder, int round) {
  const auto guard = keep_from_forking();
  glassine::profiler::Profiler profiler({.folder = folder, .on_warning = [](const std::string&) {}});
  profiler.start();
  ::usleep(round % 7 * 300);
  profiler.stop();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string folder = argv[1];
  // The limit that stands for a full disk can fall between the recorder's look at it and its write.
  std::signal(SIGXFSZ, SIG_IGN);
  attempted =
      new (::mmap(nullptr, sizeof *attempted, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
          std::atomic<int64_t>(0);
  const recorder::SiteId site = recorder::kernel_site({.name = "add", .type = "add"});

  // First with recordings that come and go alone, and then above one that lasts.
  for (const bool has_lasting : {false, true}) {
    if (has_lasting) recorder::start({.folder = folder, .ring_slots = 64});
    std::atomic<bool> done = false;
    std::atomic<int> running = 0;
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int i = 0; i < kThreads; ++i) {
      threads.emplace_back([&] {
        for (++running; !done; ::usleep(200)) record(site, 100);
      });
    }
    while (running < kThreads) ::usleep(100);
    const std::vector<std::function<void(int)>> disturbances{
        [&](int round) { start_and_stop(folder, round); },
        [&](int round) { start_and_stop(folder, round + 3); },
        [&](int) { fork_and_record(site); },
        [&](int) {
          const auto guard = keep_from_forking();
          std::jthread(record, site, 150).join();
        },
        [&](int round) {
          limit_file_size(round % 4 == 0 ? 1 : RLIM_INFINITY);
          ::usleep(3000);
        },
    };
    std::vector<std::jthread> disturbers;
    disturbers.reserve(disturbances.size());
    std::atomic<size_t> started = 0, finished = 0;
    for (const auto& disturb : disturbances) {
      disturbers.emplace_back([&] {
        // So that no fork meets a thread that is starting or ending unguarded.
        for (++started; started < disturbances.size();) ::usleep(100);
        for (int round = 0; round < kRounds; ++round, ::usleep(500)) disturb(round);
        for (++finished; finished < disturbances.size();) ::usleep(100);
      });
    }
    disturbers.clear();
    done = true;
  }
  // What was lost while no file could be begun is counted in the next one.
  start_and_stop(folder, 0);
  record(site, 1);
  std::printf("%lld\n", static_cast<long long>(attempted->load()));
  return failed ? 1 : 0;
}
