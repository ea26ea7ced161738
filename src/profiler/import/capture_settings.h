// What a capture's settings say about its recording.
#pragma once

#include "profiler/import/capture_chunks.h"
#include "profiler/trace/trace.h"

namespace glassine::profiler {

// Empty if there is no such setting.
std::string_view text_setting(const CaptureSettings& settings, std::string_view key);
// Null unless it is small and not negative, as a rank is.
std::optional<int32_t> id_setting(const CaptureSettings& settings, std::string_view key);

// Gives the trace its origin, its wishes and its metadata.
void adopt_settings(const CaptureSettings& settings, Trace& trace, Warnings& warnings);

// The fastest that the recording machine computes and moves bytes.
class Roofline {
 public:
  struct Limit {
    double ns;
    bool is_memory_bound;
  };

  explicit Roofline(const CaptureSettings& settings);

  // `dtypes` are those of the kernel's tensors, separated by ';'. Null if a rate that it needs is missing.
  std::optional<Limit> limit(int64_t threads, std::string_view dtypes, int64_t flops, int64_t bytes) const;

 private:
  std::map<int64_t, std::map<std::string_view, double>> flops_per_s_;  // By threads and dtype.
  std::map<int64_t, std::map<int64_t, double>> bytes_per_s_;           // By threads and bytes touched.
};

}  // namespace glassine::profiler
