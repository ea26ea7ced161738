#include "runtime/passes/verifier.h"

#include <map>

#include "base/fail.h"

namespace glassine::graph {
namespace {

using kernel::Opcode;

[[noreturn]] void reject(std::string_view stage, const std::string& where, std::string_view fault) {
  fail(ErrorKind::state,
       fmt::format(
           "the compiler's stage '{}' left {} with {}. This is a fault in Glassine: please report it, and "
           "meanwhile switch the pass off with jit's disable_passes",
           stage, where, fault));
}

bool is_valid(const View& view, const Dims& source, const Dims& result) {
  if (shape_after(view, source) != result) return false;
  if (view.kind == ViewKind::reshape) return product(source) == product(result);
  if (view.kind != ViewKind::broadcast) return true;
  const auto repeats_or_stays = [](Dim from, Dim to) { return from == 1 || from == to; };
  return source.size() <= result.size() &&
         std::equal(source.begin(), source.end(), result.end() - source.size(), repeats_or_stays);
}

bool keeps_dtype(Opcode opcode) {
  return opcode != Opcode::cast && (opcode < Opcode::equal || opcode > Opcode::less_equal) &&
         (opcode < Opcode::real || opcode > Opcode::complex);
}

// Null for none.
const char* fault_of(const Graph& graph, NodeId id) {
  const Node& node = graph.nodes[id];
  if (std::ranges::any_of(node.arguments, [&](NodeId argument) { return argument < 0 || argument >= id; }))
    return "an argument that does not come before it";
  // Empty tensors take other paths, so they get graphs of their own.
  if (std::ranges::any_of(node.shape, [](Dim size) { return size.is_symbolic() && !is_less(0, size); }))
    return "a symbolic size of 0";
  const auto argument = [&](size_t i) -> const Node& { return graph.nodes[node.arguments[i]]; };
  const auto all_fit = [&](size_t first, const Dims& space) {
    return std::all_of(node.arguments.begin() + first, node.arguments.end(), [&](NodeId other) {
      return graph.nodes[other].shape.empty() || graph.nodes[other].shape == space;
    });
  };
  switch (node.kind) {
    case NodeKind::view:
      return is_valid(node.view, argument(0).shape, node.shape) ? nullptr
                                                                : "a view that its source does not allow";
    case NodeKind::map:
      if (keeps_dtype(node.opcode) && graph.nodes[node.arguments.back()].dtype != node.dtype)
        return "an argument of another dtype";
      return all_fit(0, node.shape) ? nullptr : "an argument of another shape";
    case NodeKind::check:
      return all_fit(0, node.shape) ? nullptr : "an argument of another shape";
    case NodeKind::gather:
      return all_fit(1, node.shape) ? nullptr : "indices of another shape";
    case NodeKind::scatter:
      return all_fit(2, argument(1).shape) ? nullptr : "values of another shape than the indices";
    case NodeKind::update: {
      NodeId target = node.arguments[1];
      while (target > node.arguments[0] && graph.nodes[target].kind == NodeKind::view)
        target = graph.nodes[target].arguments[0];
      if (target != node.arguments[0]) return "a target that is no view of its base";
      return all_fit(2, argument(1).shape) ? nullptr : "a replacement of another shape";
    }
    case NodeKind::extra_result: {
      const Node& before = graph.nodes[id - 1];
      const NodeId call = before.kind == NodeKind::extra_result ? before.arguments[0] : id - 1;
      return call == node.arguments[0] ? nullptr : "a result that is apart from its call";
    }
    default:
      return nullptr;
  }
}

}  // namespace

void verify(const Graph& graph, std::string_view stage) {
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    if (const char* fault = fault_of(graph, id))
      reject(stage, fmt::format("node {} of {}", id, graph.nodes[id].label), fault);
  }
  if (std::ranges::count(graph.outputs, -1) > 0) reject(stage, "the graph", "an output missing");
  for (const WriteBack& write : graph.write_backs) {
    if (write.value < 0 || graph.nodes[write.value].shape != graph.inputs[write.input].layout.shape)
      reject(stage, "the graph", "a write-back that does not fit its input");
  }
}

void verify(const Program& program, std::string_view stage) {
  std::vector<bool> is_written(program.buffers.size());
  std::fill_n(is_written.begin(), program.input_count, true);
  for (const Step& step : program.steps) {
    if (step.operands.size() - step.routine_operands > kernel::kMaxOperands && !step.body.stores.empty())
      reject(stage, step.name, "too many operands");
    const auto first_of_epilogue = step.operands.begin() + step.routine_operands;
    for (const auto part : {std::span(step.operands.begin(), first_of_epilogue),
                            std::span(first_of_epilogue, step.operands.end())}) {
      for (const Access& access : part) {
        const BufferId buffer = access.place.buffer;
        if (buffer != kNoBuffer && !access.is_written && !is_written[buffer] &&
            !program.buffers[buffer].is_blank)
          reject(stage, step.name, "a read of memory that nothing has written");
      }
      for (const Access& access : part) {
        if (access.is_written) is_written[access.place.buffer] = true;
      }
    }
  }
}

void verify(const Program& program, const ArenaPlan& plan) {
  std::map<int64_t, BufferId> owners;  // Of the arena's bytes from an offset on, as the steps run.
  std::vector<bool> has_begun(program.buffers.size()), is_overwritten(program.buffers.size());
  for (const Step& step : program.steps) {
    for (const Access& access : step.operands) {
      const BufferId buffer = access.place.buffer;
      if (buffer == kNoBuffer || plan.sizes[buffer] == 0 || has_begun[buffer]) continue;
      has_begun[buffer] = true;
      const int64_t first = plan.offsets[buffer], end = first + plan.sizes[buffer];
      auto other = owners.lower_bound(first);
      if (other != owners.begin() && std::prev(other)->first + plan.sizes[std::prev(other)->second] > first)
        --other;
      for (; other != owners.end() && other->first < end; other = owners.erase(other))
        is_overwritten[other->second] = true;
      owners[first] = buffer;
    }
    for (const Access& access : step.operands) {
      if (access.place.buffer != kNoBuffer && is_overwritten[access.place.buffer])
        reject("reuse", step.name, "a buffer whose memory another has taken");
    }
  }
}

}  // namespace glassine::graph
