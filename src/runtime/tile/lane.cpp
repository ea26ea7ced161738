#include "runtime/tile/lane.h"

#include "base/fail.h"
#include "runtime/graph/record.h"
#include "runtime/ops/op.h"
#include "runtime/ops/view.h"
#include "runtime/process/threads.h"

namespace glassine::tiles {
namespace {

// Of one group on one thread. Sizes that come from a tensor's elements could vary without end.
constexpr size_t kMostBindings = 1024;

// The tracer has checked the window, with better words. This guards the memory against our own mistakes.
void assert_inside(const Group& group, const Node& window, const Frame& frame) {
  const Shape& limits = frame.buffers[window.buffer].layout.shape;
  Shape sizes(limits.size(), 1);
  for (size_t axis = 0; axis < window.axes.size(); ++axis) {
    const int64_t size = frame.size_of(group, window, axis);
    if (size == 0) return;
    if (window.axes[axis] >= 0) sizes[window.axes[axis]] = size;
  }
  for (size_t axis = 0; axis < limits.size(); ++axis) {
    const int64_t offset = frame.slots[window.slots[axis]];
    GLASSINE_ASSERT(offset >= 0 && sizes[axis] > 0 && sizes[axis] <= limits[axis] - offset);
  }
}

bool writes_nothing(const Group& group, std::span<const int64_t> sizes) {
  return std::ranges::all_of(group.nodes, [&](const Node& node) {
    return node.kind != Node::Kind::store ||
           std::ranges::any_of(node.shape, [&](int32_t size) { return sizes[size] == 0; });
  });
}

struct Recorded {
  graph::Record record;
  std::vector<graph::ValueId> values;  // Of the nodes.
};

Recorded record_of(const Group& group, const Frame& frame, std::span<const int64_t> sizes) {
  const std::vector<BufferType>& types = frame.program->buffers;
  graph::Record record;
  std::vector<graph::ValueId> values;
  std::vector<Shape> shapes;
  std::vector<std::pair<graph::ValueId, graph::ValueId>> writes;
  for (const Node& node : group.nodes) {
    Shape& shape = shapes.emplace_back();
    for (const int32_t size : node.shape) shape.push_back(sizes[size]);
    if (!node.op) {
      const bool is_number = node.kind == Node::Kind::number;
      Layout layout{.shape = shape};
      for (const int32_t axis : node.axes)
        layout.strides.push_back(axis < 0 ? 1 : frame.buffers[node.buffer].layout.strides[axis]);
      const int32_t memory = is_number ? static_cast<int32_t>(types.size()) : types[node.buffer].memory;
      values.push_back(record.add_input(node.dtype, is_number, layout, memory));
      continue;
    }
    std::vector<graph::ValueId> inputs;
    for (const Node::Operand& operand : node.operands) {
      graph::ValueId value = values[operand.node];
      for (int64_t axis = 0; axis < std::ssize(operand.axes); ++axis) {
        const int32_t followed = operand.axes[axis];
        if (followed < 0 || shapes[operand.node][axis] <= shape[followed]) continue;
        value = record.add_call(ops::view_op(ViewKind::slice), {&value, 1}, {axis, 0, shape[followed], 1}, 1);
      }
      inputs.push_back(value);
    }
    // A result that needs no broadcast can be computed in the window, which spares a scatter two whole
    // copies.
    const Node& last = group.nodes[node.operands.back().node];
    const bool is_direct = node.kind == Node::Kind::store && last.op && !last.op->view &&
                           shapes[node.operands.back().node] == shape && last.dtype == node.dtype;
    Attributes attributes;
    for (const int32_t attribute : node.slots) attributes.push_back(sizes[attribute]);
    values.push_back(is_direct ? inputs.back() : record.add_call(*node.op, inputs, attributes, 1));
    if (node.kind == Node::Kind::store) writes.emplace_back(inputs[0], values.back());
  }
  for (const auto& [window, value] : writes) record.add_write_back(window, value);
  return {std::move(record), std::move(values)};
}

// The error of an op's shape rule opens with its name, which leads to its line.
[[noreturn]] void fail_in(const Group& group, const Error& error) {
  const std::string_view message = error.what();
  const auto culprit = std::ranges::find_if(group.nodes, [&](const Node& node) {
    return node.op && message.substr(0, message.find(':')) == node.op->name;
  });
  fail(error.kind(),
       fmt::format("{}: {}", (culprit == group.nodes.end() ? group.nodes.back() : *culprit).place, message));
}

}  // namespace

Tiles::Tiles(const Group& group, const Frame& frame)
    : group_(group), frame_(frame), counts_(group.tile.size(), 0) {
  for (const Node& node : group.nodes) {
    if (node.kind == Node::Kind::window) assert_inside(group, node, frame);
    if (node.kind != Node::Kind::store) continue;
    for (const int32_t size : node.shape) {
      const auto [slot, cut] = group.sizes[size];
      if (cut != Group::kUncut && frame.slots[slot] > 0)
        counts_[cut] = std::max(counts_[cut], (frame.slots[slot] - 1) / group.tile[cut] + 1);
    }
  }
  count_ = product(counts_);
}

const graph::Executable& Lane::executable_for_key(const Group& group, const Frame& frame,
                                                  bool may_use_threads) {
  if (group.number >= std::ssize(bound_)) bound_.resize(group.number + 1);
  auto& bound = bound_[group.number];
  if (const auto found = bound.find(key_); found != bound.end()) return found->second;
  if (bound.size() == kMostBindings) bound.clear();
  std::optional<SerialWork> serial;
  if (!may_use_threads) serial.emplace();
  return bound.try_emplace(key_, graph::schedule(record_of(group, frame, key_).record.lower())).first->second;
}

void Lane::run(const Tiles& tiles, int64_t first, int64_t end, bool may_use_threads) {
  const Group& group = tiles.group_;
  const Frame& frame = tiles.frame_;
  key_.assign(group.sizes.size(), -1);
  for (const Node& node : group.nodes) {
    if (node.kind != Node::Kind::window || node.buffer < frame.program->parameter_count) continue;
    const Strides& strides = frame.buffers[node.buffer].layout.strides;
    key_.insert(key_.end(), strides.begin(), strides.end());
  }
  key_.push_back(may_use_threads);

  Shape starts(group.tile.size());
  const auto start_of = [&](Group::Size size) { return size.cut == Group::kUncut ? 0 : starts[size.cut]; };
  const graph::Executable* executable = nullptr;
  try {
    for (int64_t tile = first; tile < end; ++tile) {
      for (int64_t rest = tile, cut = std::ssize(starts); cut-- > 0; rest /= tiles.counts_[cut])
        starts[cut] = rest % tiles.counts_[cut] * group.tile[cut];
      bool is_new = tile == first;
      for (size_t i = 0; i < group.sizes.size(); ++i) {
        const auto [slot, cut] = group.sizes[i];
        int64_t size = frame.slots[slot];
        if (cut != Group::kUncut) size = std::clamp<int64_t>(size - starts[cut], 0, group.tile[cut]);
        is_new |= std::exchange(key_[i], size) != size;
      }
      if (is_new)
        executable =
            writes_nothing(group, key_) ? nullptr : &executable_for_key(group, frame, may_use_threads);
      if (!executable) continue;

      addresses_.clear();
      for (const Node& node : group.nodes) {
        if (node.kind == Node::Kind::number)
          addresses_.push_back(
              reinterpret_cast<std::byte*>(const_cast<int64_t*>(&frame.slots[node.slots[0]])));
        if (node.kind != Node::Kind::window) continue;
        const Buffer& buffer = frame.buffers[node.buffer];
        // Unsigned, since an empty window may lie anywhere.
        uint64_t offset = 0;
        for (size_t axis = 0; axis < node.slots.size(); ++axis)
          offset += static_cast<uint64_t>(frame.slots[node.slots[axis]]) * buffer.layout.strides[axis];
        for (size_t axis = 0; axis < node.axes.size(); ++axis) {
          if (node.axes[axis] >= 0)
            offset += start_of(group.sizes[node.shape[axis]]) * buffer.layout.strides[node.axes[axis]];
        }
        addresses_.push_back(buffer.data + static_cast<int64_t>(offset * item_size(node.dtype)));
      }
      executable->run_unrecorded(addresses_, arena_.at_least(executable->arena_bytes()));
    }
  } catch (const graph::FailedCheck& error) {
    const std::vector<graph::ValueId> values = record_of(group, frame, key_).values;
    const Node& culprit = group.nodes.at(std::ranges::find(values, error.call) - values.begin());
    fail(error.kind(), fmt::format("{}: {}", culprit.place, error.what()));
  } catch (const Error& error) {
    fail_in(group, error);
  }
}

}  // namespace glassine::tiles
