// Samples what a job and its machine use, on a thread of its own.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "recorder/host_series.h"

namespace glassine::recorder {

// Takes a first sample at once, then 50 a second, and a last one when it is destroyed. It slows down where
// that would take more than 4% of a CPU, as for a job of very many threads.
class HostSampler {
 public:
  // Both are called on the sampler's thread, which takes no signals. If one throws, sampling ends.
  using OnValue =
      std::function<void(std::string_view group, std::string_view name, std::string_view unit, double value)>;
  using OnSample = std::function<void(const HostSample& sample)>;

  // Throws if the thread cannot be started. Figures that /proc does not give are left out.
  HostSampler(std::vector<HostKind> kinds, int pid, bool with_descendants, OnValue on_value);
  HostSampler(std::vector<HostKind> kinds, int pid, bool with_descendants, OnSample on_sample);
  // In a forked child, which has no such thread, it does nothing.
  ~HostSampler();
  HostSampler(const HostSampler&) = delete;
  HostSampler& operator=(const HostSampler&) = delete;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace glassine::recorder
