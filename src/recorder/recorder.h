// What instrumented code sees of the recorder. Nothing here throws or stops the job.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "recorder/clock.h"

namespace glassine::recorder {

// Names a static description that many events share. Ids hold for the life of the process.
enum class SiteId : uint32_t { none = 0 };

struct TensorInfo {
  std::vector<int64_t> shape;
  std::string dtype;  // "float32", "int64", "bool" and so on.
};

enum class Engine : uint8_t {
  vector,  // A generated kernel.
  matrix,  // A library's matmul or convolution.
};

struct KernelSite {
  std::string name;  // Says which ops the kernel computes: "dense+relu".
  std::string type;  // Groups kernels in statistics: "matmul", "adamw", "fused".
  Engine engine = Engine::vector;
  uint32_t graph = 0;  // The compiled graph that launches it, counted from 1; 0 for an eager op.
  uint32_t threads = 1;
  std::vector<TensorInfo> inputs, outputs;
  int64_t flops = 0, bytes = 0;
};

// Both take a lock, so callers keep the id. Equal descriptions get one id.
SiteId kernel_site(const KernelSite& site) noexcept;
// Work of the host that is no kernel, such as ("compile", "graph").
SiteId host_site(const std::string& category, const std::string& name) noexcept;

// What the recording under way asks for.
enum class Feature : uint32_t {
  steps = 1 << 0,  // Every recording has this one.
  host = 1 << 1,
  kernels = 1 << 2,
  markers = 1 << 3,
  shapes = 1 << 4,
  stacks = 1 << 5,
  memory = 1 << 6,
  queues = 1 << 7,
  roofline = 1 << 8,
  hardware_counters = 1 << 9,
  internals = 1 << 10,
};

constexpr Feature operator|(Feature a, Feature b) {
  return static_cast<Feature>(static_cast<uint32_t>(a) | static_cast<uint32_t>(b));
}

constexpr bool includes(Feature features, Feature part) { return (features | part) == features; }

namespace detail {
extern std::atomic<uint32_t> features;
}

// Whether any of `wanted` is asked for.
inline bool enabled(Feature wanted = Feature::steps) noexcept {
  return (detail::features.load(std::memory_order_relaxed) & static_cast<uint32_t>(wanted)) != 0;
}

// Records that the calling thread spent from `start`, a reading of `now()`, until now at `site`. True if a
// capture has the span or has counted it as dropped.
bool finish_span(SiteId site, uint64_t start) noexcept;

class Span {
 public:
  explicit Span(SiteId site, Feature feature = Feature::host) noexcept
      : site_(enabled(feature) ? site : SiteId::none) {
    if (site_ != SiteId::none) start_ = now();
  }
  ~Span() {
    if (site_ != SiteId::none) finish_span(site_, start_);
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

 private:
  SiteId site_;
  uint64_t start_ = 0;
};

// The optimizer's marks count only in a capture where the program made none.
enum class StepSource : uint8_t { program, optimizer };
void end_step(StepSource source) noexcept;

}  // namespace glassine::recorder
