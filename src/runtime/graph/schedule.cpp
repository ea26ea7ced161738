// Turns each fused group into a step.
#include <algorithm>
#include <unordered_map>

#include "runtime/graph/placement.h"

namespace glassine::graph {
namespace {

using kernel::Opcode;
using kernel::StoreKind;

class StepWriter {
 public:
  StepWriter(const Graph& graph, const Fusion& fusion, Placement& placement, const Group& group)
      : graph_(graph), fusion_(fusion), placement_(placement), group_(group) {}

  Step write() && {
    step_.space = group_.space;
    const NodeId anchor = group_.anchor();
    if (graph_.nodes[anchor].kind == NodeKind::call) {
      call(anchor);
    } else {
      // All reads come first: they decide whether a result may overwrite its input.
      for (const NodeId id : group_.members) compute(id);
      store(anchor);
      for (const NodeId id : group_.members) {
        if (id != anchor && fusion_.last_read[id] > anchor) store(id);
      }
    }
    name();
    return std::move(step_);
  }

 private:
  int32_t add(const kernel::Instruction& instruction) {
    step_.body.instructions.push_back(instruction);
    return static_cast<int32_t>(step_.body.instructions.size() - 1);
  }

  int32_t add_operand(Access access) {
    step_.operands.push_back(std::move(access));
    return static_cast<int32_t>(step_.operands.size() - 1);
  }

  int32_t add_result(Place place, std::optional<int64_t> indexed_axis = {}) {
    return add_operand({std::move(place), indexed_axis, true});
  }

  void call(NodeId id) {
    const Node& node = graph_.nodes[id];
    step_.routine = node.routine;
    step_.attributes = node.attributes;
    for (size_t i = 0; i < node.arguments.size(); ++i) {
      const Place place = placement_.of(node.arguments[i]);
      add_operand({node.routine->accepts(i, place.layout) ? place : placement_.packed(place)});
    }
    NodeId result = id;
    do {
      const int input =
          node.routine->overwrites ? node.routine->overwrites(result - id, node.attributes) : -1;
      add_result(input < 0 ? placement_.for_new(result, id, step_)
                           : placement_.for_overwriting(result, id, step_, input));
      ++result;
    } while (result < std::ssize(graph_.nodes) && graph_.nodes[result].kind == NodeKind::extra_result);
  }

  // The instruction that holds a member's value, or loads another node's.
  int32_t value(NodeId id) {
    if (const auto known = instructions_.find(id); known != instructions_.end()) return known->second;
    const Node& root = graph_.nodes[graph_.root_of(id)];
    if (root.kind == NodeKind::constant) {
      return instructions_[id] =
                 add({.opcode = Opcode::constant, .dtype = root.dtype, .immediate = root.immediate});
    }
    const Place place = placement_.of(id);
    const Opcode read = place.buffer == kNoBuffer ? Opcode::position : Opcode::load;
    return instructions_[id] = add({.opcode = read, .dtype = place.dtype, .immediate = add_operand({place})});
  }

  void compute(NodeId id) {
    const Node& node = graph_.nodes[id];
    const auto argument = [&](size_t i) { return i < node.arguments.size() ? value(node.arguments[i]) : -1; };
    if (node.kind == NodeKind::map) {
      instructions_[id] =
          add({node.opcode, node.dtype, argument(0), argument(1), argument(2), node.immediate});
    } else if (node.kind == NodeKind::check) {
      instructions_[id] = add({Opcode::check, node.dtype, argument(0), argument(1), argument(2)});
      step_.check = graph_.checks[node.immediate];
    } else if (node.kind == NodeKind::gather) {
      const int32_t source = add_operand({placement_.of(node.arguments[0]), node.immediate});
      instructions_[id] =
          add({.opcode = Opcode::gather, .dtype = node.dtype, .a = argument(1), .immediate = source});
    } else {
      if (node.kind == NodeKind::scatter) argument(1);
      instructions_[id] = value(node.arguments.back());
    }
  }

  void store(NodeId id) {
    const Node& node = graph_.nodes[id];
    kernel::Store store{.kind = StoreKind::assign, .operand = 0, .value = value(id)};
    if (node.kind == NodeKind::scatter) {
      store.kind = node.store;
      store.index = value(node.arguments[1]);
      store.operand = add_result(placement_.for_modified(id, step_), node.immediate);
    } else if (node.kind == NodeKind::update) {
      store.operand = add_result(placement_.for_modified(id, step_));
    } else {
      store.operand = add_result(placement_.for_new(id, group_.anchor(), step_));
    }
    if (node.kind == NodeKind::reduce) {
      store.kind = node.store;
      step_.reduced = static_cast<uint32_t>(node.immediate);
    }
    step_.body.stores.push_back(store);
  }

  void name() {
    constexpr size_t kMostNamed = 6;
    std::vector<std::string_view> labels;
    for (const NodeId id : group_.members) {
      if (std::ranges::count(labels, graph_.nodes[id].label) == 0) labels.push_back(graph_.nodes[id].label);
    }
    for (size_t i = 0; i < std::min(labels.size(), kMostNamed); ++i)
      step_.name.append(i ? "+" : "").append(labels[i]);
    if (labels.size() > kMostNamed) step_.name += "+" + std::to_string(labels.size() - kMostNamed) + " more";
    step_.type = step_.routine ? std::string(step_.routine->type) : labels.size() == 1 ? step_.name : "fused";
  }

  const Graph& graph_;
  const Fusion& fusion_;
  Placement& placement_;
  const Group& group_;
  Step step_;
  std::unordered_map<NodeId, int32_t> instructions_;
};

std::vector<int32_t> calls_of(const Graph& graph, const Group& group) {
  // The last op is the main one, unless it only copies the result.
  const auto main = std::find_if(group.members.rbegin(), std::prev(group.members.rend()),
                                 [&](NodeId id) { return graph.nodes[id].label != "clone"; });
  std::vector<int32_t> calls{graph.nodes[*main].call};
  for (const NodeId id : group.members) {
    const int32_t call = graph.nodes[id].call;
    if (call != calls.front() && call != calls.back()) calls.push_back(call);
  }
  return calls;
}

}  // namespace

Program schedule(const Graph& graph, const ScheduleOptions& options) {
  const Fusion fusion = fuse(graph, options);
  Program program;
  Placement placement(graph, fusion, program);
  const auto mark_until = [&](NodeId time) {
    for (size_t i = program.marks.size(); i < graph.marks.size() && graph.marks[i].before <= time; ++i) {
      program.marks.push_back({static_cast<int32_t>(program.steps.size()), graph.marks[i].source});
    }
  };
  for (const Group& group : fusion.groups) {
    mark_until(group.anchor());
    if (graph.nodes[group.anchor()].kind == NodeKind::blank) {
      placement.for_new(group.anchor(), group.anchor(), {});
    } else {
      const size_t first = program.steps.size();
      placement.add(StepWriter(graph, fusion, placement, group).write());
      // The copies that a step needs count as its ops' work.
      for (Step& step : std::span(program.steps).subspan(first)) step.calls = calls_of(graph, group);
    }
  }
  placement.finish();
  mark_until(static_cast<NodeId>(graph.nodes.size()));
  return program;
}

}  // namespace glassine::graph
