// Opens the processor's counters, and explains a refusal.
#pragma once

#include <cstdint>
#include <string>

namespace glassine {

// Counts a PERF_COUNT_HW_* event of one thread (0 for this one) in user space, in the group of `leader` (-1
// to lead one). Reading the leader gives the group, after its times enabled and running. -1 sets errno.
int open_hardware_event(uint64_t event, int thread, int leader);

struct CounterObstacle {
  std::string cause, remedy;
  bool is_lack_of_hardware = false;
};
CounterObstacle counter_obstacle(int error_number);

}  // namespace glassine
