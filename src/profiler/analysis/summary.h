// All that `glassine summary` prints. It outlives the traces, so ranks can be reduced one at a time.
#pragma once

#include <string>
#include <vector>

#include "profiler/analysis/device_times.h"
#include "profiler/analysis/host_work.h"
#include "profiler/analysis/kernels.h"
#include "profiler/analysis/steps.h"
#include "profiler/trace/warnings.h"

namespace glassine::profiler {

struct RankSummary {
  int32_t rank = 0;
  std::string command;
  int64_t events = 0;
  std::vector<DeviceTimes> devices;
  StepTimes times;
  std::vector<KernelTotal> kernels;
  std::vector<HostWork> host;
};

struct Summary {
  std::string path;
  std::vector<RankSummary> ranks;
  std::vector<Warning> warnings;
};

RankSummary summarize(const Trace& trace);

}  // namespace glassine::profiler
