#include "runtime/graph/placement.h"

#include "base/fail.h"

namespace glassine::graph {

Placement::Placement(const Graph& graph, const Fusion& fusion, Program& program)
    : graph_(graph),
      fusion_(fusion),
      program_(program),
      places_(graph.nodes.size()),
      destinations_(graph.nodes.size(), kNoBuffer) {
  // An input's buffer has the input's number.
  for (const Input& input : graph.inputs) {
    program.buffers.push_back(
        {.kind = Buffer::Kind::input, .number = program.input_count++, .alias_class = input.alias_class});
    input_classes_ = std::max(input_classes_, input.alias_class + 1);
  }
  needed_until_.resize(input_classes_, -1);
  for (BufferId i = 0; i < program.input_count; ++i) {
    const Input& input = graph.inputs[i];
    settle(input.node, {i, graph.nodes[input.node].dtype, input.layout});
  }
  for (const WriteBack& write : graph.write_backs) {
    for (NodeId id = write.value; id >= 0; id = graph.modified_by(id)) destinations_[id] = write.input;
  }
}

int32_t Placement::alias_class(BufferId buffer) const {
  const int32_t inputs = program_.input_count;
  return buffer < inputs ? graph_.inputs[buffer].alias_class : input_classes_ + buffer - inputs;
}

Place Placement::temporary(const Dims& shape, DType dtype) {
  program_.buffers.push_back({.bytes = product(shape) * item_size(dtype)});
  needed_until_.push_back(-1);
  return {static_cast<BufferId>(program_.buffers.size() - 1), dtype, SymbolicLayout::row_major(shape)};
}

void Placement::settle(NodeId id, const Place& place) {
  places_[id] = place;
  NodeId& until = needed_until_[alias_class(place.buffer)];
  until = std::max(until, fusion_.last_read[id]);
}

void Placement::copy(const Place& from, const Place& to) {
  const kernel::Opcode read = from.buffer == kNoBuffer ? kernel::Opcode::position : kernel::Opcode::load;
  program_.steps.push_back(
      {.name = "copy",
       .type = "copy",
       .operands = {{.place = from}, {.place = to, .is_written = true}},
       .body = {.instructions = {{read, from.dtype}}, .stores = {{kernel::StoreKind::assign, 1, 0}}},
       .space = to.layout.shape});
}

Place Placement::packed(const Place& place) {
  Place result = temporary(place.layout.shape, place.dtype);
  copy(place, result);
  return result;
}

Place Placement::of(NodeId id) {
  // A chain of views can be longer than the stack is deep.
  std::vector<NodeId> views;
  for (; !places_[id] && graph_.nodes[id].kind == NodeKind::view; id = graph_.nodes[id].arguments[0])
    views.push_back(id);
  GLASSINE_ASSERT(places_[id] || graph_.nodes[id].kind == NodeKind::iota);
  Place place = places_[id].value_or(Place{.layout = SymbolicLayout::row_major(graph_.nodes[id].shape)});
  for (auto view = views.rbegin(); view != views.rend(); ++view) {
    const Node& node = graph_.nodes[*view];
    if (!place.layout.after(node.view)) place = packed(place);
    place.layout = *place.layout.after(node.view);
    places_[*view] = place;
  }
  return place;
}

// An input is only ever overwritten by what is on its way there.
bool Placement::is_free(NodeId id, BufferId buffer, NodeId time) const {
  return (buffer >= program_.input_count || destinations_[id] == buffer) &&
         needed_until_[alias_class(buffer)] <= time;
}

// A step may read the memory that it writes, but only each element where it is about to write it.
bool Placement::has_no_hazard(NodeId id, const Place& place, const Step& step) const {
  const int32_t memory = alias_class(place.buffer);
  return std::ranges::all_of(step.operands, [&](const Access& access) {
    if (access.place.buffer == kNoBuffer || alias_class(access.place.buffer) != memory) return true;
    const bool is_elementwise = !step.routine && !access.indexed_axis &&
                                graph_.nodes[id].kind != NodeKind::reduce &&
                                graph_.nodes[id].kind != NodeKind::scatter;
    return is_elementwise && access.place == place;
  });
}

Place Placement::for_new(NodeId id, NodeId time, const Step& step) {
  const Node& node = graph_.nodes[id];
  if (const BufferId input = destinations_[id]; input != kNoBuffer) {
    const Place place{input, node.dtype, graph_.inputs[input].layout};
    const bool takes_any_strides = node.kind == NodeKind::map || node.kind == NodeKind::gather;
    if ((takes_any_strides || place.layout.is_row_major()) && is_free(id, input, time) &&
        has_no_hazard(id, place, step)) {
      settle(id, place);
      return place;
    }
  }
  settle(id, temporary(node));
  program_.buffers.back().is_blank = node.kind == NodeKind::blank;
  return *places_[id];
}

Place Placement::for_overwriting(NodeId id, NodeId time, const Step& step, size_t operand) {
  const Node& node = graph_.nodes[id];
  const Place& place = step.operands[operand].place;
  if (place.buffer == kNoBuffer) return for_new(id, time, step);
  const auto shares_memory = [&](const Access& access) {
    return access.place.buffer != kNoBuffer && alias_class(access.place.buffer) == alias_class(place.buffer);
  };
  const bool is_whole =
      place.buffer < program_.input_count
          ? place.layout == graph_.inputs[place.buffer].layout
          : program_.buffers[place.buffer].bytes == product(node.shape) * item_size(node.dtype);
  if (!is_whole || place.dtype != node.dtype || place.layout.shape != node.shape ||
      !place.layout.is_row_major() || !is_free(id, place.buffer, time) ||
      std::ranges::count_if(step.operands, shares_memory) > 1) {
    return for_new(id, time, step);
  }
  settle(id, place);
  return place;
}

SymbolicLayout Placement::target_layout(const Node& node, const SymbolicLayout& base) const {
  if (node.kind != NodeKind::update) return base;
  std::vector<const View*> views;
  for (NodeId view = node.arguments[1]; view != node.arguments[0]; view = graph_.nodes[view].arguments[0])
    views.push_back(&graph_.nodes[view].view);
  SymbolicLayout layout = base;
  for (auto next = views.rbegin(); next != views.rend(); ++next) layout = layout.after(**next).value();
  return layout;
}

Place Placement::for_modified(NodeId id, const Step& step) {
  const Node& node = graph_.nodes[id];
  const auto target_in = [&](Place place) {
    place.layout = target_layout(node, place.layout);
    return place;
  };
  const Place base = of(node.arguments[0]);
  const Place target = target_in(base);
  const bool can_reuse =
      graph_.nodes[node.arguments[0]].kind != NodeKind::view && is_free(id, base.buffer, id);
  const bool is_direct = has_no_hazard(id, target, step);
  if (!can_reuse || (!is_direct && node.kind != NodeKind::update)) {
    settle(id, temporary(node));
    copy(base, *places_[id]);
    return target_in(*places_[id]);
  }
  settle(id, base);
  if (!is_direct) staged_.emplace(temporary(target.layout.shape, target.dtype), target);
  return is_direct ? target : staged_->first;
}

void Placement::add(Step step) {
  program_.steps.push_back(std::move(step));
  if (const auto staged = std::exchange(staged_, std::nullopt)) copy(staged->first, staged->second);
}

void Placement::finish() {
  size_t attributed = program_.steps.size();
  const auto attribute_copies = [&](NodeId id) {
    for (; attributed < program_.steps.size(); ++attributed)
      program_.steps[attributed].calls = {graph_.nodes[id].call};
  };
  for (const NodeId id : graph_.outputs) {
    const Node& node = graph_.nodes[id];
    Place place = of(id);
    const Buffer& home = program_.buffers[place.buffer];
    const bool fills_a_temporary = home.kind == Buffer::Kind::temporary && place.layout.is_row_major() &&
                                   home.bytes == product(node.shape) * item_size(node.dtype);
    if (!fills_a_temporary) place = packed(place);
    program_.buffers[place.buffer].kind = Buffer::Kind::output;
    program_.buffers[place.buffer].number = static_cast<int32_t>(program_.outputs.size());
    program_.outputs.push_back({node.shape, node.dtype});
    attribute_copies(id);
  }
  for (const WriteBack& write : graph_.write_backs) {
    const Place place = of(write.value);
    if (place.buffer != write.input)
      copy(place, {write.input, place.dtype, graph_.inputs[write.input].layout});
    attribute_copies(write.value);
  }
}

}  // namespace glassine::graph
