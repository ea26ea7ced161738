#include "runtime/process/spare_threads.h"

#include <unistd.h>

#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace glassine {

int spare_threads(int wanted) {
  std::vector<pid_t> ids(wanted);
  std::vector<std::thread> threads;
  threads.reserve(wanted);
  std::mutex all_started;
  try {
    const std::lock_guard guard(all_started);
    for (pid_t& id : ids) {
      threads.emplace_back([&] {
        const std::lock_guard turn(all_started);
        id = ::gettid();
      });
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the count tells.
  }
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i].join();
    // A joined thread counts against a limit for a moment longer.
    for (int tries = 0; tries < 1000 && ::tgkill(::getpid(), ids[i], 0) == 0; ++tries) ::usleep(10);
  }
  return static_cast<int>(threads.size());
}

}  // namespace glassine
