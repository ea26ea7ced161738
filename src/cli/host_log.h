// The samples of `record --host-sys`, and their tables.
#pragma once

#include <deque>

#include "cli/record_plan.h"
#include "recorder/host_sampler.h"

namespace glassine::cli {

class HostLog {
 public:
  // The job starts at this reading of CLOCK_MONOTONIC.
  HostLog(const RecordPlan& plan, int64_t start_ns);

  // Samples that process and its descendants, if the plan asks for it. A failure is a warning.
  void start(int pid);
  void stop() { sampler_.reset(); }

  bool empty() const { return rows_.empty(); }
  // After `stop`. Writes a table for each kind into `folder`, and returns their names.
  std::vector<std::string> write(const std::filesystem::path& folder) const;

 private:
  struct Row {
    int64_t monotonic_ns = 0;
    std::array<double, recorder::kHostSeries.size()> values{};  // NaN where there is none.
  };

  void add(const recorder::HostSample& sample);

  const RecordPlan& plan_;
  int64_t begin_ns_, end_ns_, unix_offset_ns_, dropped_ = 0;
  size_t most_rows_;
  std::deque<Row> rows_;
  std::optional<recorder::HostSampler> sampler_;  // Last, so that its thread ends first.
};

int64_t monotonic_ns();

}  // namespace glassine::cli
