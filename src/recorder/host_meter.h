// Reads /proc, and turns its running totals into the figures of one sample.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "recorder/host_series.h"

namespace glassine::recorder {

struct HostTarget {
  std::vector<HostKind> kinds;
  int pid = 0;  // Of the job.
  bool with_descendants = false;
  std::string root;  // Where /proc and /sys lie; tests give a folder of their own.
};

class HostMeter {
 public:
  explicit HostMeter(HostTarget target) : target_(std::move(target)) {}

  // The first call gives only levels. `now_ns` must rise.
  HostSample measure(int64_t now_ns);

 private:
  bool wants(HostKind kind) const;
  std::string_view read(const std::string& path);
  void find_descendants();
  void measure_process(int pid);
  void measure_threads(int pid);
  void measure_system();
  void measure_devices();
  void add(HostFigure figure, std::optional<double> amount);
  // Adds what the total that `source` keeps has grown by, times `scale`.
  void add_growth(HostFigure figure, int64_t source, std::optional<int64_t> total, double scale = 1);

  struct Total {
    int64_t value = 0, sample = 0;
  };

  HostTarget target_;
  std::map<int, bool> is_of_job_;  // Every process of the last search.
  std::map<std::string, bool, std::less<>> is_hardware_;
  std::map<std::pair<HostFigure, int64_t>, Total> totals_;
  int64_t samples_ = 0, measured_ns_ = 0, searched_ns_ = 0, idle_ticks_ = 0;
  double per_second_ = 0;
  HostSample sample_;
  std::string text_;
};

}  // namespace glassine::recorder
