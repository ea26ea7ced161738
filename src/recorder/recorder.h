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

namespace detail {
extern std::atomic<bool> recording;
}

inline bool enabled() noexcept { return detail::recording.load(std::memory_order_relaxed); }

// Records that the calling thread spent from `start`, a reading of `now()`, until now at `site`.
void finish_span(SiteId site, uint64_t start) noexcept;

class Span {
 public:
  explicit Span(SiteId site) noexcept : site_(enabled() ? site : SiteId::none) {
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
