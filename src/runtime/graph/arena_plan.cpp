#include "runtime/graph/arena_plan.h"

#include <map>

#include "runtime/memory/allocator.h"

namespace glassine::graph {
namespace {

// Best fit among the holes that released buffers leave.
class Arena {
 public:
  int64_t size() const { return size_; }

  int64_t take(int64_t bytes) {
    auto best = holes_.end();
    for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
      if (hole->second >= bytes && (best == holes_.end() || hole->second < best->second)) best = hole;
    }
    if (best == holes_.end()) {
      // A hole at the very end can grow.
      const bool ends_in_hole = !holes_.empty() && holes_.rbegin()->first + holes_.rbegin()->second == size_;
      const int64_t offset = ends_in_hole ? holes_.rbegin()->first : size_;
      holes_.erase(offset);
      size_ = (Dim(offset) + bytes).value();
      return offset;
    }
    const auto [offset, room] = *best;
    holes_.erase(best);
    if (room > bytes) holes_[offset + bytes] = room - bytes;
    return offset;
  }

  void release(int64_t offset, int64_t bytes) {
    if (const auto next = holes_.find(offset + bytes); next != holes_.end()) {
      bytes += next->second;
      holes_.erase(next);
    }
    const auto after = holes_.lower_bound(offset);
    if (after != holes_.begin() && std::prev(after)->first + std::prev(after)->second == offset) {
      std::prev(after)->second += bytes;
    } else {
      holes_[offset] = bytes;
    }
  }

 private:
  std::map<int64_t, int64_t> holes_;  // Offset to size.
  int64_t size_ = 0;
};

}  // namespace

ArenaPlan plan_arena(const Program& program, std::span<const int64_t> symbols) {
  const auto for_temporaries = [&](const Step& step, const auto& action) {
    for (const Access& access : step.operands) {
      const BufferId id = access.place.buffer;
      if (id != kNoBuffer && program.buffers[id].kind == Buffer::Kind::temporary) action(id);
    }
  };
  std::vector<int64_t> uses_left(program.buffers.size());
  for (const Step& step : program.steps) for_temporaries(step, [&](BufferId id) { ++uses_left[id]; });
  // A bucket is still being read while later steps run, and one that took its memory would have to wait.
  for (const Step& step : program.steps) {
    if (step.routine && step.routine->communicates == kernel::Communicates::early)
      for_temporaries(step, [&](BufferId id) { ++uses_left[id]; });
  }

  Arena arena;
  ArenaPlan plan{std::vector<int64_t>(program.buffers.size()), std::vector<int64_t>(program.buffers.size())};
  std::vector<int64_t>& taken = plan.sizes;
  for (const Step& step : program.steps) {
    for_temporaries(step, [&](BufferId id) {
      if (taken[id] != 0) return;
      constexpr int64_t kLine = memory::kAlignment;
      taken[id] = std::max(kLine, (program.buffers[id].bytes.evaluate(symbols) + kLine - 1) / kLine * kLine);
      plan.offsets[id] = arena.take(taken[id]);
    });
    for_temporaries(step, [&](BufferId id) {
      if (--uses_left[id] == 0 && program.reuses_buffers) arena.release(plan.offsets[id], taken[id]);
    });
  }
  plan.bytes = arena.size();
  return plan;
}

}  // namespace glassine::graph
