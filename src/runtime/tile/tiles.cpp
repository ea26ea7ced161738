#include "runtime/tile/tiles.h"

#include <map>
#include <unordered_map>

#include "base/fail.h"
#include "glassine/runtime.h"
#include "runtime/graph/executable.h"
#include "runtime/graph/record.h"
#include "runtime/ops/op.h"
#include "runtime/ops/view.h"
#include "runtime/process/threads.h"

namespace glassine::tiles {
namespace {

// All that a group's executable depends on: its sizes in a tile, the strides of its windows, and its threads.
using Key = SmallVector<int64_t, 32>;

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

// Each thread keeps its own, so that a new size of an argument binds only the tiles that are new.
const graph::Executable& executable_for(const Group& group, const Frame& frame, const Key& key) {
  constexpr size_t kMostBindings = 4096;
  struct InOrder {
    bool operator()(const Key& a, const Key& b) const { return std::ranges::lexicographical_compare(a, b); }
  };
  thread_local std::unordered_map<const Group*, std::map<Key, graph::Executable, InOrder>> by_group;
  thread_local size_t count = 0;
  auto& bound = by_group[&group];
  if (const auto found = bound.find(key); found != bound.end()) return found->second;
  if (count == kMostBindings) {
    // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): any order will do.
    for (auto& entry : by_group) entry.second.clear();
    count = 0;
  }
  ++count;
  std::optional<SerialWork> serial;
  if (key.back() == 1) serial.emplace();
  return bound.try_emplace(key, graph::schedule(record_of(group, frame, key).record.lower())).first->second;
}

// Of a number, or of a window's part in the tile at `starts`.
std::byte* address_of(const Node& node, const Group& group, const Frame& frame, const Shape& starts) {
  if (node.kind == Node::Kind::number)
    return reinterpret_cast<std::byte*>(const_cast<int64_t*>(&frame.slots[node.slots[0]]));
  const Buffer& buffer = frame.buffers[node.buffer];
  uint64_t offset = 0;  // Unsigned, since an empty window may lie anywhere.
  for (size_t axis = 0; axis < node.slots.size(); ++axis)
    offset += static_cast<uint64_t>(frame.slots[node.slots[axis]]) * buffer.layout.strides[axis];
  for (size_t axis = 0; axis < node.axes.size(); ++axis) {
    const int32_t cut = group.sizes[node.shape[axis]].cut;
    if (node.axes[axis] >= 0 && cut != Group::kUncut)
      offset += starts[cut] * buffer.layout.strides[node.axes[axis]];
  }
  return buffer.data + static_cast<int64_t>(offset * item_size(node.dtype));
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

void Tiles::run(int64_t first, int64_t end, Scratch& arena, bool may_use_threads) const {
  Key key(group_.sizes.size());
  for (const Node& node : group_.nodes) {
    for (const int32_t axis : node.axes) {
      if (axis >= 0) key.push_back(frame_.buffers[node.buffer].layout.strides[axis]);
    }
  }
  key.push_back(may_use_threads ? runtime::get_num_threads() : 1);

  Shape starts(group_.tile.size());
  const graph::Executable* executable = nullptr;
  try {
    for (int64_t tile = first; tile < end; ++tile) {
      for (int64_t rest = tile, cut = std::ssize(starts); cut-- > 0; rest /= counts_[cut])
        starts[cut] = rest % counts_[cut] * group_.tile[cut];
      bool is_new = tile == first;
      for (size_t i = 0; i < group_.sizes.size(); ++i) {
        const auto [slot, cut] = group_.sizes[i];
        int64_t size = frame_.slots[slot];
        if (cut != Group::kUncut) size = std::clamp<int64_t>(size - starts[cut], 0, group_.tile[cut]);
        is_new |= std::exchange(key[i], size) != size;
      }
      if (is_new) executable = writes_nothing(group_, key) ? nullptr : &executable_for(group_, frame_, key);
      if (!executable) continue;

      SmallVector<std::byte*, 16> addresses;
      for (const Node& node : group_.nodes) {
        if (!node.op) addresses.push_back(address_of(node, group_, frame_, starts));
      }
      executable->run_unrecorded(addresses, arena.at_least(executable->arena_bytes()));
    }
  } catch (const graph::FailedCheck& error) {
    const std::vector<graph::ValueId> values = record_of(group_, frame_, key).values;
    const Node& culprit = group_.nodes.at(std::ranges::find(values, error.call) - values.begin());
    fail(error.kind(), fmt::format("{}: {}", culprit.place, error.what()));
  } catch (const Error& error) {
    fail_in(group_, error);
  }
}

}  // namespace glassine::tiles
