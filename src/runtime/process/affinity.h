// Which CPUs the runtime's threads run on.
#pragma once

#include <vector>

#include "glassine/streams.h"

namespace glassine {

enum class Module : uint8_t { main, streams, communication, datasets };

// Binds the calling thread as `set_cpu_affinity` last said. It costs one load unless that has changed.
void follow_affinity(Module module) noexcept;

// The CPUs that the calling thread may run on, in order; empty if the system does not tell.
std::vector<int> allowed_cpus();

// This process is number `index` of `count` on its machine that are allowed the same CPUs.
struct CoreShare {
  int index = 0, count = 1;
};
// Until this is called, the launcher's variables tell.
void set_core_share(CoreShare share);
// An even part of `cpus`. With more processes than CPUs, some share one.
std::vector<int> share_of(const std::vector<int>& cpus, CoreShare share);

// The CPUs at each module's positions. A module with none in range is left out.
runtime::CpusByModule plan_affinity(const std::vector<int>& cpus, const runtime::CpusByModule& positions);

}  // namespace glassine
