#include "runtime/graph/launch_modes.h"

#include <atomic>
#include <cctype>
#include <map>
#include <mutex>
#include <set>

#include "base/fail.h"
#include "glassine/runtime.h"

namespace glassine {
namespace graph {
namespace {

constinit std::atomic<const LaunchMode*> current{nullptr};

template <class Change>
void change_mode(std::string_view caller, const Change& change) {
  static std::mutex mutex;
  static auto* modes = new std::set<LaunchMode>;
  const std::lock_guard guard(mutex);
  LaunchMode mode = current ? *current : LaunchMode();
  change(mode);
  if (mode.captures && mode.threads > 1) {
    fail(ErrorKind::state,
         fmt::format("{}: launches are either captured or run in groups; first turn the other off, "
                     "with enable_capture_graph=False or thread_num=1",
                     caller));
  }
  current = mode.captures || mode.threads > 1 ? &*modes->insert(std::move(mode)).first : nullptr;
}

// Inputs and outputs count as one byte each, before the arena.
std::pair<int64_t, int64_t> extent_of(const Program& program, const ArenaPlan& plan, BufferId id) {
  const Buffer& buffer = program.buffers[id];
  if (buffer.kind == Buffer::Kind::temporary) return {plan.offsets[id], plan.offsets[id] + plan.sizes[id]};
  const int64_t place =
      buffer.kind == Buffer::Kind::input ? -2 * buffer.alias_class - 1 : -2 * buffer.number - 2;
  return {place, place + 1};
}

// When each stretch of memory was last read and written.
class History {
 public:
  // The first wave in which the access may happen.
  int32_t earliest(int64_t first, int64_t end, bool is_written) {
    int32_t wave = 0;
    for_stretches(first, end, [&](const Last& last) {
      wave = std::max({wave, last.write + 1, is_written ? last.read + 1 : 0});
    });
    return wave;
  }
  void note(int64_t first, int64_t end, bool is_written, int32_t wave) {
    for_stretches(first, end, [&](Last& last) {
      int32_t& time = is_written ? last.write : last.read;
      time = std::max(time, wave);
    });
  }

 private:
  struct Last {
    int32_t read = -1, write = -1;
  };

  template <class Action>
  void for_stretches(int64_t first, int64_t end, const Action& action) {
    for (const int64_t cut : {first, end})
      stretches_.emplace(cut, std::prev(stretches_.upper_bound(cut))->second);
    for (auto stretch = stretches_.find(first); stretch->first < end; ++stretch) action(stretch->second);
  }

  std::map<int64_t, Last> stretches_{{INT64_MIN, {}}};  // By their first bytes.
};

}  // namespace

const LaunchMode* launch_mode() { return current.load(std::memory_order_acquire); }

bool LaunchMode::skips(const Step& step) const {
  const std::string ops = fmt::format("+{}+{}+", step.type, step.name);
  return std::ranges::any_of(
      skipped, [&](const std::string& op) { return ops.find("+" + op + "+") != std::string::npos; });
}

std::vector<int32_t> waves_of(const Program& program, const ArenaPlan& plan) {
  History history;
  std::vector<int32_t> waves;
  int32_t floor = 0, last = -1;
  auto mark = program.marks.begin();
  for (const Step& step : program.steps) {
    // Nothing passes a check or the end of a step, in either direction.
    for (; mark != program.marks.end() && mark->before == std::ssize(waves); ++mark) floor = last + 1;
    int32_t wave = step.check ? last + 1 : floor;
    for (const bool notes : {false, true}) {
      for (const Access& access : step.operands) {
        if (access.place.buffer == kNoBuffer) continue;
        const auto [first, end] = extent_of(program, plan, access.place.buffer);
        if (notes) history.note(first, end, access.is_written, wave);
        if (!notes) wave = std::max(wave, history.earliest(first, end, access.is_written));
      }
    }
    waves.push_back(wave);
    last = std::max(last, wave);
    if (step.check) floor = last + 1;
  }
  return waves;
}

size_t first_to_follow(const Program& program, const ArenaPlan& plan, size_t step) {
  History history;
  for (size_t i = step; i < program.steps.size(); ++i) {
    if (i > step && std::ranges::count(program.marks, static_cast<int32_t>(i), &StepMark::before) > 0)
      return i;
    for (const Access& access : program.steps[i].operands) {
      if (access.place.buffer == kNoBuffer) continue;
      const auto [first, end] = extent_of(program, plan, access.place.buffer);
      if (i == step) history.note(first, end, access.is_written, 0);
      if (i > step && history.earliest(first, end, access.is_written) > 0) return i;
    }
  }
  return program.steps.size();
}

}  // namespace graph

void runtime::set_kernel_launch_group(int thread_num, int kernel_group_num) {
  constexpr std::string_view kName = "set_kernel_launch_group";
  if (thread_num < 1) fail({kName, "thread_num", std::to_string(thread_num), "1 or more"});
  if (kernel_group_num < 1 || kernel_group_num % thread_num != 0) {
    fail({kName, "kernel_group_num", std::to_string(kernel_group_num),
          fmt::format("a positive multiple of {}", thread_num)});
  }
  graph::change_mode(kName, [&](graph::LaunchMode& mode) {
    mode.threads = thread_num;
    mode.groups = kernel_group_num;
  });
}

void runtime::set_kernel_launch_capture(bool enable_capture_graph, std::vector<std::string> op_capture_skip) {
  for (std::string& op : op_capture_skip)
    std::ranges::transform(op, op.begin(), [](unsigned char letter) { return std::tolower(letter); });
  graph::change_mode("set_kernel_launch_capture", [&](graph::LaunchMode& mode) {
    mode.captures = enable_capture_graph;
    mode.skipped = std::move(op_capture_skip);
  });
}

}  // namespace glassine
