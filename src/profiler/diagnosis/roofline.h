// The work of each operator and shape, against what its device can do.
#pragma once

#include "profiler/diagnosis/device_peaks.h"

namespace glassine::profiler {

// The figures are sums over the calls.
struct RooflineRow {
  std::string op, shapes, dtype;
  bool is_product = false;  // A matmul, a convolution or an attention.
  int64_t calls = 0;
  double time_ns = 0, flops = 0, bytes = 0;  // No FLOPs are counted where the shapes leave them open.
  double limit_ns = 0;                       // At the device's peaks, or 0.
  bool is_memory_bound = false;

  double share() const { return time_ns > 0 ? limit_ns / time_ns : 0; }
};

struct OperatorWork {
  std::vector<RooflineRow> rows;
  std::vector<std::pair<Row, uint32_t>> kernels;  // Each with its row, in order of time.
  DevicePeaks peaks;
  double uncounted_ns = 0;  // In kernels that are products by their names, and have no shapes.
};

// Of the kernels that start in `range`.
OperatorWork operator_work(const Trace& trace, Peaks given, Extent range);

}  // namespace glassine::profiler
