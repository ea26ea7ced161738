// Whether one run's step is slower than another's, and why.
#pragma once

#include <algorithm>
#include <cmath>

#include "profiler/diagnosis/diagnosis.h"

namespace glassine::profiler {

struct Comparison {
  struct Run {
    std::string path, producer, device;
    int64_t ranks = 0;
    std::vector<double> steps_ns;  // Means over the ranks.
    size_t warm_up = 0;
    double mean_ns = 0;
    double disturbance_ns = 0;  // Per step: what a CPU's slow spells added to its kernels.
    int64_t peak_bytes = kUnknown;
  };
  // Nanoseconds per step, or bytes at the peak.
  struct Change {
    std::string name;
    Cause cause = Cause::unknown;
    int64_t before = 0, after = 0;

    int64_t delta() const { return after - before; }
  };

  Run base, next;
  std::string_view verdict;  // "slower", "faster", "same" or "incomparable".
  std::string reason;        // A sentence that explains it.
  // The rest is unknown for incomparable runs.
  double step_ratio = NAN;
  // Without the warm-up, and with its 95% interval if both runs have several steps.
  double steady_ratio = NAN, lowest_ratio = NAN, highest_ratio = NAN;
  double calm_ratio = NAN;  // Also without each run's disturbance.
  std::string_view level;   // By what computing is told apart: "kernel", "operator" or "kind of operator".
  std::vector<Change> causes, categories;  // Each list adds up to the difference, largest change first.
  std::vector<Change> memory;
  std::vector<std::string> notes;

  // By more than this share, and by more than the noise explains.
  bool is_slower_by(double share) const {
    return std::min(steady_ratio, calm_ratio) > 1 + share && !(lowest_ratio <= 1);
  }
  bool is_faster_by(double share) const {
    return std::max(steady_ratio, calm_ratio) < 1 - share && !(highest_ratio >= 1);
  }
};

// The runs were digested for a comparison. `tolerance` is the share within which they are the same.
Comparison compare(const Diagnosis& base, std::string base_path, const Diagnosis& next, std::string next_path,
                   double tolerance);

}  // namespace glassine::profiler
