// Lets an elementwise kernel write over an input that nothing reads later. Its lines are in the cache
// already, where those of another buffer would have to be fetched just to be replaced.
#include <numeric>

#include "runtime/passes/passes.h"

namespace glassine::graph {
namespace {

bool fills_its_buffer(const Program& program, const Step& step, const Access& access) {
  const auto& [id, dtype, layout] = access.place;
  return id != kNoBuffer && !access.indexed_axis && program.buffers[id].kind == Buffer::Kind::temporary &&
         !layout.shape.empty() && is_identical(layout.shape, step.space) && layout.is_row_major() &&
         program.buffers[id].bytes == product(layout.shape) * item_size(dtype);
}

}  // namespace

void overwrite_dying_inputs(Program& program) {
  // Per buffer, the first and last step that mention it. A collective may read it long after its own step.
  const auto never = static_cast<size_t>(-1);
  std::vector<size_t> first(program.buffers.size(), never), last(program.buffers.size());
  for (size_t i = 0; i < program.steps.size(); ++i) {
    for (const Access& access : program.steps[i].operands) {
      const BufferId id = access.place.buffer;
      if (id == kNoBuffer) continue;
      first[id] = std::min(first[id], i);
      last[id] = std::max(last[id], program.steps[i].communicates() ? never : i);
    }
  }

  std::vector<BufferId> homes(program.buffers.size());
  std::iota(homes.begin(), homes.end(), 0);
  for (size_t i = 0; i < program.steps.size(); ++i) {
    Step& step = program.steps[i];
    for (Access& access : step.operands) {
      if (access.place.buffer != kNoBuffer) access.place.buffer = homes[access.place.buffer];
    }
    if (step.routine) continue;
    for (const kernel::Store& store : step.body.stores) {
      Access& result = step.operands[store.operand];
      const BufferId own = result.place.buffer;
      if (store.kind != kernel::StoreKind::assign || first[own] != i || last[own] == never ||
          !fills_its_buffer(program, step, result))
        continue;
      const auto donor = std::ranges::find_if(step.operands, [&](const Access& input) {
        const auto reads_alike = [&](const Access& other) {
          return other.place.buffer != input.place.buffer ||
                 (!other.is_written && !other.indexed_axis && other.place == input.place);
        };
        return input.place.dtype == result.place.dtype && fills_its_buffer(program, step, input) &&
               last[input.place.buffer] == i && std::ranges::all_of(step.operands, reads_alike);
      });
      if (donor == step.operands.end()) continue;
      result.place.buffer = homes[own] = donor->place.buffer;
      last[homes[own]] = last[own];
    }
  }
}

}  // namespace glassine::graph
