#include "profiler/diagnosis/work_graph.h"

#include <cmath>

#include "base/text.h"
#include "profiler/trace/order.h"

namespace glassine::profiler {
namespace {

// What a kernel needs to start once the one before has ended, and once its launch has begun.
constexpr int64_t kQueueLatencyNs = 2'000, kLaunchLatencyNs = 10'000;
// A longer delay has a reason of its own.
constexpr int64_t kLongestLatencyNs = 200'000;

}  // namespace

// Hands pieces to the windows that they touch. It is quickest when they come in order, either way.
class WorkGraph::Clipper {
 public:
  explicit Clipper(const std::vector<Step>& windows) : windows_(windows) {
    for (const Step& window : windows)
      latest_ends_ns_.push_back(
          std::max(window.end_ns, latest_ends_ns_.empty() ? INT64_MIN : latest_ends_ns_.back()));
  }

  template <class Take>
  void clip(const Piece& piece, Take&& take) {
    if (piece.end_ns <= piece.start_ns) return;
    while (first_ > 0 && latest_ends_ns_[first_ - 1] > piece.start_ns) --first_;
    while (first_ < windows_.size() && latest_ends_ns_[first_] <= piece.start_ns) ++first_;
    for (size_t index = first_; index < windows_.size() && windows_[index].start_ns < piece.end_ns; ++index) {
      const Piece inside{std::max(piece.start_ns, windows_[index].start_ns),
                         std::min(piece.end_ns, windows_[index].end_ns), piece.span, piece.cause};
      if (inside.end_ns > inside.start_ns) take(index, inside);
    }
  }

 private:
  const std::vector<Step>& windows_;
  std::vector<int64_t> latest_ends_ns_;
  size_t first_ = 0;
};

WorkGraph::WorkGraph(const Trace& trace) : trace_(trace), windows_(trace.steps) {
  const Extent extent = extent_of(trace);
  if (extent.empty()) return;
  if (windows_.empty()) windows_.push_back({kUnknown, extent.start_ns, extent.end_ns, false});
  for (const Step& window : windows_) covered_.include(window.start_ns, window.end_ns);
  line_ = host_line(trace, extent, add_tasks());
  has_host_ = std::ranges::any_of(line_, [](const Stretch& stretch) { return stretch.span != kNoRow; });
  link_streams();
  find_silent_waits();
  find_finish();
}

Launching WorkGraph::add_tasks() {
  constexpr int64_t kBlockedLaunchNs = 100'000, kDeepQueueNs = 1'000'000;
  const Spans& spans = trace_.spans;
  Launching launching;
  if (trace_.origin.producer == kGlassine) return launching;
  launching.tracks.resize(trace_.tracks.size());
  launching.blocked.resize(spans.size());
  std::vector<bool> has_task(spans.size());
  int64_t last_launch_ns = kEarliestNs;
  std::vector<uint32_t> last_on_track(trace_.tracks.size(), kNone);
  for (Row span = 0; span < spans.size(); ++span) {
    if (spans.role[span] != Role::device || !spans.is_kernel(span)) continue;
    const Row call = spans.cause[span], op = spans.op[span], launch = call != kNoRow ? call : op;
    const int64_t start_ns = spans.start_ns[span];
    if (op != kNoRow) launching.tracks[spans.track[op]] = true;
    if (call != kNoRow && !has_task[call]) {
      has_task[call] = true;
      last_launch_ns = std::max(last_launch_ns, spans.start_ns[call]);
      launching.tracks[spans.track[call]] = true;
      launching.blocked[call] =
          spans.duration_ns[call] >= kBlockedLaunchNs && start_ns - spans.end_ns(call) >= kDeepQueueNs;
    }
    const auto index = static_cast<uint32_t>(tasks_.size());
    const uint32_t previous = std::exchange(last_on_track[spans.track[span]], index);
    if (previous == kNone) devices_.try_emplace(trace_.device_of(span), devices_.size());
    // A device's clock can lag the host's.
    tasks_.push_back({start_ns, spans.end_ns(span),
                      launch == kNoRow ? kUnknown : std::min(spans.start_ns[launch], start_ns), span,
                      previous, kNone, 0});
  }
  // The recording can end before the kernels of the last launches begin.
  for (Row call = 0; call < spans.size() && !tasks_.empty(); ++call) {
    if (spans.role[call] == Role::api && !has_task[call] && spans.duration_ns[call] >= kBlockedLaunchNs &&
        spans.start_ns[call] > last_launch_ns && spans.start_ns[call] < tasks_.end()[-1].end_ns &&
        tasks_.end()[-1].start_ns - last_launch_ns >= kDeepQueueNs)
      launching.blocked[call] = contains(trace_.name_of(call), "Launch");
  }
  by_end_ = order_by_key(tasks_.size(), [&](uint32_t task) { return tasks_[task].end_ns; }, std::less());
  return tasks_.empty() ? Launching() : launching;
}

// Few traces record which stream waited for which. A task follows the last one to end on another stream if
// that explains most of a delay, and a collective always does, since it needs that one's results.
void WorkGraph::link_streams() {
  constexpr size_t kMostSearched = 8;
  const Spans& spans = trace_.spans;
  size_t ended = 0, stretch = 0;
  for (uint32_t index = 0; index < tasks_.size(); ++index) {
    Task& task = tasks_[index];
    if (task.queued_ns != kUnknown) {
      // Launches come nearly in order.
      for (size_t tried = 0;
           tried < 16 && stretch + 2 < line_.size() && line_[stretch + 1].start_ns <= task.queued_ns; ++tried)
        ++stretch;
      if (line_[stretch].start_ns > task.queued_ns || line_[stretch + 1].start_ns <= task.queued_ns)
        stretch = stretch_at(task.queued_ns);
      task.stretch = static_cast<uint32_t>(stretch);
    }
    while (ended < by_end_.size() && tasks_[by_end_[ended]].end_ns <= task.start_ns) ++ended;
    const int64_t ready_ns = std::max(bond_of(task).time_ns, kEarliestNs);
    const bool communicates = spans.kind[task.span] == SpanKind::communication;
    if (!communicates && task.start_ns - ready_ns <= kLaunchLatencyNs) continue;
    for (size_t back = 1; back <= std::min(ended, kMostSearched); ++back) {
      const uint32_t candidate = by_end_[ended - back];
      const Task& other = tasks_[candidate];
      if (candidate >= index || spans.track[other.span] == spans.track[task.span]) continue;
      if (task.queued_ns != kUnknown && other.queued_ns > task.queued_ns) continue;
      if (communicates || task.start_ns - other.end_ns < other.end_ns - ready_ns) task.other = candidate;
      break;
    }
  }
}

// Some frameworks wait without a call that is traced: the host does nothing for long, and goes on just after
// the device has run dry.
void WorkGraph::find_silent_waits() {
  constexpr int64_t kShortestNs = 1'000'000;
  for (size_t index = 0; has_host_ && index + 1 < line_.size() && !tasks_.empty(); ++index) {
    const int64_t end_ns = line_[index + 1].start_ns;
    if (line_[index].cause != Cause::host_code || end_ns - line_[index].start_ns < kShortestNs) continue;
    const uint32_t last = last_ended(end_ns);
    line_[index].waits = last != kNone && end_ns - tasks_[last].end_ns < kLongestLatencyNs &&
                         (last + 1 == tasks_.size() || tasks_[last + 1].start_ns >= end_ns);
  }
}

void WorkGraph::find_finish() {
  if (windows_.back().is_host_range) {
    host_finish_ns_ = covered_.end_ns;
  } else if (has_host_) {
    size_t last = line_.size() - 1;
    while (line_[last].span == kNoRow) --last;
    host_finish_ns_ = std::min(line_[last + 1].start_ns, covered_.end_ns);
  }
  for (size_t place = by_end_.size(); place-- > 0 && last_task_ == kNone;) {
    const Task& task = tasks_[by_end_[place]];
    if ((task.queued_ns != kUnknown ? task.queued_ns : task.start_ns) < covered_.end_ns)
      last_task_ = by_end_[place];
  }
}

WorkGraph::Bond WorkGraph::bond_of(const Task& task) const {
  Bond bond{kNone, task.queued_ns};
  for (const uint32_t earlier : {task.previous, task.other}) {
    if (earlier != kNone && tasks_[earlier].end_ns >= bond.time_ns) bond = {earlier, tasks_[earlier].end_ns};
  }
  return bond;
}

Cause WorkGraph::cause_of_delay(const Task& task, int64_t from_ns) const {
  if (task.start_ns - from_ns <= kLongestLatencyNs) return Cause::launch;
  const Spans& spans = trace_.spans;
  const Row launch = spans.cause[task.span] != kNoRow ? spans.cause[task.span] : spans.op[task.span];
  if (launch == kNoRow || task.start_ns - spans.end_ns(launch) > kLongestLatencyNs) return Cause::unknown;
  return spans.kind[task.span] == SpanKind::memory ? Cause::copy : Cause::launch;
}

size_t WorkGraph::stretch_at(int64_t time_ns) const {
  const Stretch* after = std::ranges::upper_bound(line_, time_ns, {}, &Stretch::start_ns);
  return std::clamp<ptrdiff_t>(after - line_.begin() - 1, 0, std::ssize(line_) - 2);
}

uint32_t WorkGraph::last_ended(int64_t time_ns) const {
  const uint32_t* after =
      std::ranges::upper_bound(by_end_, time_ns, {}, [&](uint32_t task) { return tasks_[task].end_ns; });
  return after == by_end_.begin() ? kNone : after[-1];
}

// Other threads can cut a call into several stretches.
Extent WorkGraph::call_of(size_t stretch) const {
  const Row span = line_[stretch].span;
  if (line_[stretch].cause == Cause::host_code) return {line_[stretch].start_ns, line_[stretch + 1].start_ns};
  return {trace_.spans.start_ns[span], trace_.spans.end_ns(span)};
}

Piece WorkGraph::host_piece(size_t stretch, int64_t start_ns, int64_t end_ns) const {
  return {start_ns, end_ns, line_[stretch].span, has_host_ ? line_[stretch].cause : Cause::unknown};
}

Row WorkGraph::work_before(int64_t time_ns) const {
  for (size_t index = stretch_at(time_ns) + 1; index-- > 0;) {
    if (line_[index].cause != Cause::host_code && line_[index].cause != Cause::garbage_collection)
      return line_[index].span;
  }
  return kNoRow;
}

void WorkGraph::for_each_critical_piece(const Visit& visit) const {
  if (windows_.empty()) return;
  Clipper clipper(windows_);
  int64_t now_ns = covered_.end_ns;
  const auto go_back = [&](int64_t start_ns, Row span, Cause cause) {
    clipper.clip({start_ns, now_ns, span, cause}, visit);
    now_ns = std::min(now_ns, start_ns);
  };
  uint32_t task = last_task_ != kNone && tasks_[last_task_].end_ns > host_finish_ns_ ? last_task_ : kNone;
  if (task != kNone) go_back(tasks_[task].end_ns, kNoRow, Cause::unknown);
  // Each task that is met comes before the last one, so the walk ends whatever the times are.
  uint32_t earliest_task = kNone;
  size_t stretch = stretch_at(now_ns);
  while (now_ns > covered_.start_ns) {
    if (task != kNone) {
      const Task& running = tasks_[task];
      earliest_task = task;
      go_back(running.start_ns, running.span, cause_of_kernel(trace_, running.span));
      const Bond bond = bond_of(running);
      if (bond.time_ns != kUnknown) go_back(bond.time_ns, kNoRow, cause_of_delay(running, bond.time_ns));
      task = bond.task;
      if (task == kNone) stretch = stretch_at(now_ns);
      continue;
    }
    while (stretch > 0 && line_[stretch].start_ns >= now_ns) --stretch;
    Piece piece = host_piece(stretch, stretch == 0 ? covered_.start_ns : line_[stretch].start_ns, now_ns);
    if (line_[stretch].waits) {
      const Extent call = call_of(stretch);
      const uint32_t awaited = last_ended(call.end_ns);
      if (awaited != kNone && tasks_[awaited].end_ns > call.start_ns) {
        if (tasks_[awaited].end_ns <= now_ns && awaited < earliest_task) {
          task = awaited;
          piece.start_ns = tasks_[awaited].end_ns;
        } else {
          piece.cause = Cause::launch;  // It waits for what another thread has yet to launch.
        }
      }
    }
    go_back(piece.start_ns, piece.span, piece.cause);
  }
}

void WorkGraph::for_each_idle_piece(const std::function<void(size_t, const Piece&, int32_t)>& visit) const {
  Clipper clipper(windows_);
  const auto add_gap = [&](int32_t device, int64_t from_ns, int64_t to_ns, const Task* next) {
    const auto take = [&](size_t window, const Piece& piece) { visit(window, piece, device); };
    // Once the next kernel is launched, it is not the host that the device waits for.
    const int64_t host_until_ns = next == nullptr ? to_ns : std::max(next->queued_ns, from_ns);
    if (next != nullptr)
      clipper.clip({host_until_ns, to_ns, kNoRow, cause_of_delay(*next, host_until_ns)}, take);
    if (host_until_ns == from_ns) return;
    for (size_t index = stretch_at(from_ns);
         index + 1 < line_.size() && line_[index].start_ns < host_until_ns; ++index) {
      clipper.clip(host_piece(index, std::max(from_ns, line_[index].start_ns),
                              std::min(host_until_ns, line_[index + 1].start_ns)),
                   take);
    }
  };
  std::vector<int64_t> busy_until_ns(devices_.size(), covered_.start_ns);
  Memo<size_t> places;
  for (const Task& task : tasks_) {
    int64_t& until_ns = busy_until_ns[places.get(trace_.spans.track[task.span],
                                                 [&] { return devices_.at(trace_.device_of(task.span)); })];
    if (task.start_ns > until_ns) add_gap(trace_.device_of(task.span), until_ns, task.start_ns, &task);
    until_ns = std::max(until_ns, task.end_ns);
  }
  for (const auto& [device, place] : devices_) {
    if (busy_until_ns[place] < covered_.end_ns)
      add_gap(device, busy_until_ns[place], covered_.end_ns, nullptr);
  }
}

void WorkGraph::for_each_wait(const Visit& visit) const {
  Clipper clipper(windows_);
  Row last = kNoRow;
  for (size_t index = 0; index + 1 < line_.size(); ++index) {
    const Stretch& stretch = line_[index];
    if (!stretch.waits || stretch.cause == Cause::launch || stretch.cause == Cause::host_code ||
        stretch.span == last)
      continue;
    last = stretch.span;
    const Extent call = call_of(index);
    if (const uint32_t awaited = last_ended(call.end_ns);
        awaited != kNone && tasks_[awaited].end_ns > call.start_ns)
      clipper.clip({call.start_ns, call.end_ns, stretch.span, stretch.cause}, visit);
  }
}

// Goes through the work in its first order, and gives each piece the earliest time that its bonds allow. The
// bond that held it keeps its delay, so a replay without a change repeats the run.
double WorkGraph::gain_ns(const Change& change, int64_t from_ns) const {
  if (windows_.empty()) return 0;
  const auto kept_ns = [&](const Piece& piece) {
    const int64_t inside_ns = std::min(piece.end_ns, covered_.end_ns) - std::max(piece.start_ns, from_ns);
    const double removed = inside_ns > 0 ? change.removed(piece) : 0;
    return piece.end_ns - piece.start_ns -
           static_cast<int64_t>(std::clamp(removed, 0.0, 1.0) * static_cast<double>(inside_ns));
  };
  FlatVector<int64_t> host_starts_ns(line_.size()), task_ends_ns(tasks_.size());
  host_starts_ns[0] = line_[0].start_ns;
  size_t stretch = 0;
  uint32_t task = 0;
  const auto run_host_until = [&](int64_t time_ns) {
    for (; stretch + 1 < line_.size() && line_[stretch + 1].start_ns <= time_ns; ++stretch) {
      const Stretch& work = line_[stretch];
      const int64_t end_ns = line_[stretch + 1].start_ns;
      // Where another thread cuts a wait short, it was most likely woken by a device too.
      const uint32_t awaited = work.waits ? last_ended(end_ns) : kNone;
      const bool is_held = awaited < task;
      const int64_t own_ns = kept_ns(host_piece(
          stretch, is_held ? std::max(work.start_ns, tasks_[awaited].end_ns) : work.start_ns, end_ns));
      const bool is_freed = change.without_waits && work.start_ns >= from_ns && work.cause != Cause::launch &&
                            work.cause != Cause::host_code;
      host_starts_ns[stretch + 1] =
          own_ns + (is_held && !is_freed ? std::max(host_starts_ns[stretch], task_ends_ns[awaited])
                                         : host_starts_ns[stretch]);
    }
  };
  const auto host_time = [&](size_t index, int64_t time_ns) {
    index = std::min(index, stretch);
    const int64_t moved_ns = host_starts_ns[index] + (time_ns - line_[index].start_ns);
    return index < stretch ? std::min(moved_ns, host_starts_ns[index + 1]) : moved_ns;
  };

  int64_t finish_ns = kEarliestNs;
  for (; task < tasks_.size(); ++task) {
    const Task& next = tasks_[task];
    run_host_until(next.start_ns);
    const Bond bond = bond_of(next);
    int64_t start_ns = bond.time_ns == kUnknown ? next.start_ns : kEarliestNs;
    const auto follow = [&](bool holds, int64_t was_ns, int64_t now_ns, int64_t latency_ns) {
      const int64_t delay_ns = next.start_ns - was_ns;
      start_ns = std::max(start_ns, now_ns + (holds ? delay_ns : std::min(delay_ns, latency_ns)));
    };
    if (next.queued_ns != kUnknown)
      follow(bond.task == kNone, next.queued_ns, host_time(next.stretch, next.queued_ns), kLaunchLatencyNs);
    for (const uint32_t earlier : {next.previous, next.other}) {
      if (earlier != kNone)
        follow(bond.task == earlier, tasks_[earlier].end_ns, task_ends_ns[earlier], kQueueLatencyNs);
    }
    task_ends_ns[task] =
        start_ns + kept_ns({next.start_ns, next.end_ns, next.span, cause_of_kernel(trace_, next.span)});
    if ((next.queued_ns != kUnknown ? next.queued_ns : next.start_ns) < covered_.end_ns)
      finish_ns = std::max(finish_ns, task_ends_ns[task]);
  }
  run_host_until(INT64_MAX);
  if (host_finish_ns_ != kEarliestNs)
    finish_ns = std::max(finish_ns, host_time(stretch_at(host_finish_ns_), host_finish_ns_));
  const int64_t was_ns =
      std::max(host_finish_ns_, last_task_ == kNone ? kEarliestNs : tasks_[last_task_].end_ns);
  return static_cast<double>(std::max<int64_t>(was_ns - finish_ns, 0));
}

}  // namespace glassine::profiler
