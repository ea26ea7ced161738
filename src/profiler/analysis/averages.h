// The rows of PyTorch's `key_averages`.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "profiler/trace/trace.h"

namespace glassine::profiler {

// What tells rows apart besides the name.
struct AverageKeys {
  bool shapes = false;
  int frames = 0;  // The innermost so many of the stack.
};

struct Average {
  struct Amount {
    int64_t self = 0, total = 0;
  };

  std::string name, shapes, stack;  // The last two are empty unless they are keys.
  int64_t count = 0;
  Amount host_ns, device_ns;
  Amount host_bytes, device_bytes;  // Allocated, less released.
  int64_t flops = 0;                // Of its own kernels.
};

// Has a row for each operator, annotation and API call; for the steps, "ProfilerStep*"; for kernels without
// an operator; and for memory outside any, "[memory]". So each self column adds up to the trace's whole.
class Averages {
 public:
  explicit Averages(AverageKeys keys) : keys_(keys) {}

  void add(const Trace& trace);
  // In order of their first calls.
  std::vector<Average> take() { return std::move(rows_); }

 private:
  class Adder;

  AverageKeys keys_;
  std::vector<Average> rows_;
  std::map<std::array<std::string, 3>, size_t> indices_;
};

}  // namespace glassine::profiler
