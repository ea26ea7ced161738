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
             std::span<const OpStart> starts) noexcept
      : site_(site), threads_(threads), calls_(calls), starts_(starts) {
    if (recorder::enabled(Feature::roofline | Feature::hardware_counters)) prepare_meters();
    start_ = recorder::now();
  }
  ~KernelSpan() {
    const uint64_t end = recorder::now();
    if (before_ || !starts_.empty()) {
      finish_with_arguments(end);
    } else {
      recorder::record_span(site_, start_, end, {});
    }
  }
  KernelSpan(const KernelSpan&) = delete;
  KernelSpan& operator=(const KernelSpan&) = delete;

 private:
  void prepare_meters() noexcept;
  void finish_with_arguments(uint64_t end) const noexcept;

  SiteId site_;
  int threads_;
  std::span<const int32_t> calls_;
  std::span<const OpStart> starts_;
  std::optional<HardwareCounts> before_;
  uint64_t start_;
};

}  // namespace glassine::profiling
