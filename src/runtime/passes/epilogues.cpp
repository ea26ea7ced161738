// Joins a matrix product or a convolution with the elementwise kernel that follows and alone reads it.
#include "runtime/passes/passes.h"

namespace glassine::graph {
namespace {

bool is_epilogue(const Program& program, const Step& first, const Step& next,
                 const std::vector<int>& mentions) {
  if (!first.routine || first.routine->parts == kernel::Parts::none || first.routine_operands != 0)
    return false;
  if (next.routine || next.check || next.body.reduction() || next.body.scatter()) return false;
  const BufferId result = first.operands.back().place.buffer;
  if (program.buffers[result].kind != Buffer::Kind::temporary || mentions[result] != 2) return false;
  bool reads_result = false;
  for (const Access& access : next.operands) {
    const auto& [buffer, dtype, layout] = access.place;
    if (buffer == result) {
      reads_result = !access.is_written && !access.indexed_axis && layout.shape == next.space &&
                     layout.is_row_major() &&
                     product(layout.shape) * item_size(dtype) == program.buffers[result].bytes;
    }
    // Later parts of the routine still read what they did. Inputs may overlap each other.
    const auto is_read = [&](const Access& factor) {
      return factor.place.buffer == buffer || std::max(factor.place.buffer, buffer) < program.input_count;
    };
    if (access.is_written && std::ranges::any_of(first.operands, is_read)) return false;
  }
  return reads_result;
}

void join(Step& first, Step next) {
  if (next.name != first.name) first.name += "+" + next.name;
  for (const int32_t call : next.calls) {
    if (std::ranges::count(first.calls, call) == 0) first.calls.push_back(call);
  }
  first.routine_operands = static_cast<int32_t>(first.operands.size());
  first.operands.insert(first.operands.end(), next.operands.begin(), next.operands.end());
  first.body = std::move(next.body);
  first.space = next.space;
}

}  // namespace

void fuse_epilogues(Program& program) {
  std::vector<int> mentions(program.buffers.size());
  for (const Step& step : program.steps) {
    for (const Access& access : step.operands) {
      if (access.place.buffer != kNoBuffer) ++mentions[access.place.buffer];
    }
  }
  std::vector<Step> steps;
  auto mark = program.marks.begin();
  const auto move_marks = [&](size_t position) {
    const auto first = mark;
    for (; mark != program.marks.end() && mark->before == static_cast<int32_t>(position); ++mark)
      mark->before = static_cast<int32_t>(steps.size());
    return mark != first;
  };
  for (size_t i = 0; i < program.steps.size(); ++i) {
    Step& step = program.steps[i];
    if (!move_marks(i) && i > 0 && is_epilogue(program, steps.back(), step, mentions)) {
      join(steps.back(), std::move(step));
    } else {
      steps.push_back(std::move(step));
    }
  }
  move_marks(program.steps.size());
  program.steps = std::move(steps);
}

}  // namespace glassine::graph
