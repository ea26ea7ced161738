// A kernel's span, with the ops that it computes and what the processor counted meanwhile.
#pragma once

#include <optional>

#include "runtime/profiling/hardware_counters.h"
#include "runtime/profiling/spans.h"

namespace glassine::profiling {

class KernelSpan {
 public:
  // The kernel computes the ops `starts[calls[i]]`. Calls past the end of `starts` were not recorded.
  KernelSpan(SiteId site, int threads, std::span<const int32_t> calls,
             std::span<const OpStart> starts) noexcept;
  ~KernelSpan();
  KernelSpan(const KernelSpan&) = delete;
  KernelSpan& operator=(const KernelSpan&) = delete;

 private:
  SiteId site_;
  int threads_;
  std::span<const int32_t> calls_;
  std::span<const OpStart> starts_;
  std::optional<HardwareCounts> before_;
  uint64_t start_;
};

}  // namespace glassine::profiling
