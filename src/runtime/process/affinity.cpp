#include "runtime/process/affinity.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>

#include "base/fail.h"
#include "glassine/runtime.h"
#include "recorder/launcher.h"
#include "runtime/process/threads.h"

namespace glassine {
namespace {

constexpr std::array<std::string_view, 4> kModuleNames{"main", "pynative", "runtime", "minddata"};
constexpr size_t kCpuSets = 8;  // For 8,192 CPUs, the most that Linux can be built for.

struct Binding {
  std::vector<int> allowed;  // Before the first binding narrowed them.
  std::array<std::vector<int>, kModuleNames.size()> cpus;
};

// Each is kept for good, so that threads read it without a lock.
std::atomic<const Binding*> binding{nullptr};
constinit thread_local const Binding* followed_binding = nullptr;
std::atomic<CoreShare> known_share{CoreShare{0, 0}};

void bind_this_thread(const std::vector<int>& cpus) {
  std::array<cpu_set_t, kCpuSets> mask{};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  sched_setaffinity(0, sizeof mask, mask.data());
}

CoreShare core_share() {
  if (const CoreShare share = known_share; share.count != 0) return share;
  const recorder::Launch launch = recorder::launch_from_environment();
  // A launcher that binds has dealt the cores out already.
  if (!launch.local_rank || !launch.local_size || *launch.local_rank >= *launch.local_size || launch.is_bound)
    return {};
  return {static_cast<int>(*launch.local_rank), static_cast<int>(*launch.local_size)};
}

}  // namespace

std::vector<int> allowed_cpus() {
  if (const Binding* known = binding) return known->allowed;
  std::array<cpu_set_t, kCpuSets> mask{};
  std::vector<int> cpus;
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return cpus;
  for (int cpu = 0; cpu < static_cast<int>(8 * sizeof mask); ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

void follow_affinity(Module module) noexcept {
  const Binding* wanted = binding.load(std::memory_order_acquire);
  if (std::exchange(followed_binding, wanted) != wanted)
    bind_this_thread(wanted->cpus[static_cast<size_t>(module)]);
}

void set_core_share(CoreShare share) { known_share = share; }

std::vector<int> share_of(const std::vector<int>& cpus, CoreShare share) {
  if (cpus.empty()) return {};
  const int64_t each = std::ssize(cpus) / share.count;
  const auto first = cpus.begin() + (each > 0 ? share.index * each : share.index % std::ssize(cpus));
  return {first, first + std::max<int64_t>(each, 1)};
}

runtime::CpusByModule plan_affinity(const std::vector<int>& cpus, const runtime::CpusByModule& positions) {
  if (positions.empty()) return {{"main", cpus}};
  runtime::CpusByModule plan;
  for (const auto& [module, places] : positions) {
    if (std::ranges::count(kModuleNames, module) == 0) {
      fail({"set_cpu_affinity", "module_to_cpu_dict", fmt::format("'{}'", module),
            fmt::format("one of {}", fmt::join(kModuleNames, ", "))});
    }
    for (const int place : places) {
      if (place < 0)
        fail({"set_cpu_affinity", "module_to_cpu_dict", std::to_string(place), "positions of 0 or more"});
      if (place < std::ssize(cpus) && std::ranges::count(plan[module], cpus[place]) == 0)
        plan[module].push_back(cpus[place]);
    }
  }
  return plan;
}

runtime::CpusByModule runtime::set_cpu_affinity(const std::vector<int>& cpus, const CpusByModule& positions) {
  const std::vector<int> allowed = allowed_cpus();
  if (allowed.empty()) return {};
  for (const int cpu : cpus) {
    if (std::ranges::binary_search(allowed, cpu)) continue;
    fail({"set_cpu_affinity", "affinity_cpu_list", fmt::format("CPU {}", cpu),
          fmt::format("CPUs that this process may use: {}", fmt::join(allowed, ", ")), ErrorKind::state});
  }
  const std::vector<int> list = cpus.empty() ? share_of(allowed, core_share()) : cpus;
  CpusByModule plan = plan_affinity(list, positions);
  auto* next = new Binding{allowed};
  for (size_t i = 0; i < kModuleNames.size(); ++i) {
    const auto own = plan.find(std::string(kModuleNames[i]));
    next->cpus[i] = own != plan.end() ? own->second : list;
  }
  binding = next;
  lower_default_threads(static_cast<int>(next->cpus[0].size()));
  follow_affinity(Module::main);
  parallel_for(get_num_threads(), [](int) { follow_affinity(Module::main); });
  return plan;
}

}  // namespace glassine
