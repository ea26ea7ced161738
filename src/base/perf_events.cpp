#include "base/perf_events.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/fail.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"

namespace glassine {

int open_hardware_event(uint64_t event, int thread, int leader) {
  perf_event_attr attributes{.type = PERF_TYPE_HARDWARE, .size = sizeof(perf_event_attr), .config = event};
  attributes.read_format =
      PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  return static_cast<int>(
      ::syscall(SYS_perf_event_open, &attributes, thread, -1, leader, PERF_FLAG_FD_CLOEXEC));
}

CounterObstacle counter_obstacle(int error_number) {
  if (error_number == EACCES || error_number == EPERM) {
    // Up to 2, a process may count itself.
    const auto level = parse_integer(trim(read_if_present("/proc/sys/kernel/perf_event_paranoid")));
    if (level > 2) {
      return {fmt::format("perf_event_open is not allowed, since perf_event_paranoid is {}", *level),
              "run `sudo sysctl kernel.perf_event_paranoid=2`"};
    }
    return {"perf_event_open is not allowed, and not for perf_event_paranoid",
            "give the container CAP_PERFMON, or allow the call in its seccomp profile"};
  }
  if (error_number == ENOENT || error_number == EOPNOTSUPP || error_number == ENODEV ||
      error_number == ENOSYS) {
    return {"this machine exposes no hardware counters, as most virtual machines do not",
            "record on one that does", true};
  }
  return {"perf_event_open failed: " + std::system_category().message(error_number),
          "see whether `perf stat -e cycles:u true` works"};
}

}  // namespace glassine
