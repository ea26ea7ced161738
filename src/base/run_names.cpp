#include "base/run_names.h"

#include <fmt/core.h>

#include "base/files.h"

namespace glassine {

std::string time_stamp(time_t seconds) {
  tm local{};
  ::localtime_r(&seconds, &local);
  return fmt::format("{:04}{:02}{:02}{:02}{:02}{:02}", local.tm_year + 1900, local.tm_mon + 1, local.tm_mday,
                     local.tm_hour, local.tm_min, local.tm_sec);
}

std::string new_run_name() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return fmt::format("PROF_000001_{}{:03}_{}", time_stamp(now.tv_sec), now.tv_nsec / 1'000'000,
                     random_letters(16));
}

}  // namespace glassine
