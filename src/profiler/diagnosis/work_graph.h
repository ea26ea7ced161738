// What waited for what: the host's line, the devices' kernels, and the launches and waits between them.
#pragma once

#include <functional>

#include "profiler/diagnosis/host_line.h"

namespace glassine::profiler {

struct Piece {
  int64_t start_ns, end_ns;
  Row span;  // Or kNoRow.
  Cause cause;

  double duration_ns() const { return static_cast<double>(end_ns - start_ns); }
};

// What a replay does otherwise than the run.
struct Change {
  // The share of a kernel, or of a stretch of the host, that is taken away.
  std::function<double(const Piece&)> removed = [](const Piece& /*piece*/) { return 0.0; };
  bool without_waits = false;  // The host goes on where it waited for the device.
};

class WorkGraph {
 public:
  // Is given the index of a window, and a piece that is clipped to it.
  using Visit = std::function<void(size_t, const Piece&)>;

  explicit WorkGraph(const Trace& trace);

  // The steps; without any, the whole recording under the number kUnknown. Empty if no span has a time.
  const std::vector<Step>& windows() const { return windows_; }
  bool has_host() const { return has_host_; }
  size_t device_count() const { return devices_.size(); }

  // The chain of work that the end of the last window waited for, latest first. It covers every window.
  void for_each_critical_piece(const Visit& visit) const;
  // Each moment at which a device ran nothing, with what the host was doing. It is given the device too.
  void for_each_idle_piece(const std::function<void(size_t, const Piece&, int32_t)>& visit) const;
  // The blocking calls in which the host did wait for a device.
  void for_each_wait(const Visit& visit) const;

  // How much sooner the last window's work would end, with the change made from `from_ns` on.
  double gain_ns(const Change& change, int64_t from_ns) const;

  // The last of the host's operators and calls before a moment, or kNoRow.
  Row work_before(int64_t time_ns) const;

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Task {
    int64_t start_ns, end_ns;
    int64_t queued_ns;  // When its launch began, or kUnknown.
    Row span;
    uint32_t previous, other;  // The tasks that it follows on its own stream, and on another.
    uint32_t stretch;          // In which it was queued.
  };
  // What a task's start waited for: another task, or else the host if the time is known.
  struct Bond {
    uint32_t task;
    int64_t time_ns;
  };
  class Clipper;

  Launching add_tasks();
  void link_streams();
  void find_silent_waits();
  void find_finish();

  Bond bond_of(const Task& task) const;
  Cause cause_of_delay(const Task& task, int64_t from_ns) const;
  size_t stretch_at(int64_t time_ns) const;
  uint32_t last_ended(int64_t time_ns) const;
  Extent call_of(size_t stretch) const;
  Piece host_piece(size_t stretch, int64_t start_ns, int64_t end_ns) const;

  const Trace& trace_;
  std::vector<Step> windows_;
  Extent covered_;  // By the windows.
  FlatVector<Stretch> line_;
  FlatVector<Task> tasks_;  // In order of their starts.
  FlatVector<uint32_t> by_end_;
  std::map<int32_t, size_t> devices_;  // Their places, by id.
  bool has_host_ = false;
  int64_t host_finish_ns_ = kEarliestNs;
  uint32_t last_task_ = kNone;  // Of those that the windows launched, the last to end.
};

}  // namespace glassine::profiler
