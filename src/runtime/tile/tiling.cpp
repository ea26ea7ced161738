// Axes that ops pair with each other form a class. A class is cut where the nodes ask for tiles on it, and
// where that neither changes a result nor repeats much work.
#include "runtime/tile/tiling.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace glassine::tiles {
namespace {

class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  size_t find(size_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void join(size_t a, size_t b) { parents_[find(a)] = find(b); }

 private:
  std::vector<size_t> parents_;
};

// Calls `visit` with each window that is written and each other window on the same memory.
template <class Visit>
void for_each_conflict(const std::vector<Node>& nodes, const std::vector<BufferType>& buffers, Visit visit) {
  for (const Node& store : nodes) {
    if (store.kind != Node::Kind::store) continue;
    const size_t written = store.operands[0].node;
    for (size_t other = 0; other < nodes.size(); ++other) {
      if (other != written && nodes[other].kind == Node::Kind::window &&
          buffers[nodes[other].buffer].memory == buffers[nodes[written].buffer].memory) {
        visit(written, other);
      }
    }
  }
}

bool is_costly(const Node& node) {
  return std::ranges::any_of(node.operands, [](const Node::Operand& operand) {
    return std::ranges::count(operand.axes, kWholeAxis) > 0;
  });
}

class AxisClasses {
 public:
  AxisClasses(const std::vector<Node>& nodes, const std::vector<BufferType>& buffers)
      : nodes_(nodes), sets_(0) {
    for (const Node& node : nodes) first_axes_.push_back(first_axes_.back() + node.shape.size());
    sets_ = DisjointSets(first_axes_.back());
    is_whole_.resize(first_axes_.back());
    for_each_operand_axis([&](size_t node, int32_t axis, size_t operand, size_t own) {
      if (axis >= 0) sets_.join(of(node, axis), of(operand, own));
    });
    for_each_operand_axis([&](size_t, int32_t axis, size_t operand, size_t own) {
      if (axis < 0) is_whole_[of(operand, own)] = true;
    });
    for_each_conflict(nodes, buffers, [&](size_t a, size_t b) { keep_tiles_apart(a, b); });
  }

  size_t of(size_t node, size_t axis) { return sets_.find(first_axes_[node] + axis); }

  // The smallest that is asked for, with products having the say: they gain the most from large tiles.
  int64_t tile_of(size_t axis_class) {
    if (is_whole_[axis_class]) return kNoTile;
    std::pair<bool, int64_t> best{true, INT64_MAX};
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const Node& node = nodes_[i];
      int count = 0;
      for (size_t axis = 0; axis < node.shape.size(); ++axis) {
        if (of(i, axis) != axis_class) continue;
        ++count;
        const int64_t tile = node.tile.empty() ? kAnyTile : node.tile[axis];
        if (tile == kNoTile) return kNoTile;
        if (tile != kAnyTile) best = std::min(best, {!node.is_product, tile});
      }
      // Every tile would repeat a node that lacks the axis.
      if (count > 1 || (count == 0 && (node.kind == Node::Kind::store || is_costly(node)))) return kNoTile;
    }
    return best.second == INT64_MAX ? kNoTile : best.second;
  }

 private:
  template <class Visit>
  void for_each_operand_axis(Visit visit) {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for (const Node::Operand& operand : nodes_[i].operands) {
        for (size_t axis = 0; axis < operand.axes.size(); ++axis)
          visit(i, operand.axes[axis], operand.node, axis);
      }
    }
  }

  // One tile must not touch what another writes, so the two windows may be cut only where they coincide.
  void keep_tiles_apart(size_t written, size_t other) {
    const Node &a = nodes_[written], &b = nodes_[other];
    for (size_t axis = 0; axis < a.axes.size(); ++axis) {
      const auto same = std::ranges::find(b.axes, a.axes[axis]);
      const bool coincide = a.buffer == b.buffer && a.axes[axis] >= 0 && same != b.axes.end() &&
                            a.slots[*same] == b.slots[*same] &&
                            of(written, axis) == of(other, same - b.axes.begin());
      if (!coincide) is_whole_[of(written, axis)] = true;
    }
  }

  const std::vector<Node>& nodes_;
  std::vector<size_t> first_axes_{0};
  DisjointSets sets_;
  std::vector<bool> is_whole_;
};

void cut(Group& group, const std::vector<BufferType>& buffers) {
  AxisClasses classes(group.nodes, buffers);
  // In the order of the last store's axes, so that tiles are visited as they lie in memory.
  std::map<size_t, int32_t> cuts;
  const size_t last = group.nodes.size() - 1;
  for (size_t axis = 0; axis < group.nodes[last].shape.size(); ++axis) {
    const int64_t tile = classes.tile_of(classes.of(last, axis));
    if (tile == kNoTile) continue;
    cuts[classes.of(last, axis)] = static_cast<int32_t>(group.tile.size());
    group.tile.push_back(tile);
  }
  const auto place_of = [&](Group::Size size) {
    if (std::ranges::count(group.sizes, size) == 0) group.sizes.push_back(size);
    return static_cast<int32_t>(std::ranges::find(group.sizes, size) - group.sizes.begin());
  };
  for (size_t i = 0; i < group.nodes.size(); ++i) {
    Node& node = group.nodes[i];
    for (size_t axis = 0; axis < node.shape.size(); ++axis) {
      const auto found = cuts.find(classes.of(i, axis));
      node.shape[axis] = place_of({node.shape[axis], found == cuts.end() ? Group::kUncut : found->second});
    }
    if (!node.op) continue;
    for (Slot& slot : node.slots) slot = slot < 0 ? node.shape[~slot] : place_of({slot, Group::kUncut});
  }
}

}  // namespace

std::vector<Group> split_into_groups(const std::vector<Node>& block, const std::vector<BufferType>& buffers) {
  DisjointSets connected(block.size());
  for (size_t i = 0; i < block.size(); ++i) {
    for (const Node::Operand& operand : block[i].operands) connected.join(i, operand.node);
  }
  for_each_conflict(block, buffers, [&](size_t a, size_t b) { connected.join(a, b); });

  std::vector<Group> groups;
  std::map<size_t, size_t> homes;
  std::vector<int32_t> numbers;
  for (size_t i = 0; i < block.size(); ++i) {
    const auto [home, is_new] = homes.emplace(connected.find(i), groups.size());
    if (is_new) groups.emplace_back();
    std::vector<Node>& nodes = groups[home->second].nodes;
    numbers.push_back(static_cast<int32_t>(nodes.size()));
    for (Node::Operand& operand : nodes.emplace_back(block[i]).operands) operand.node = numbers[operand.node];
  }
  for (Group& group : groups) cut(group, buffers);
  return groups;
}

}  // namespace glassine::tiles
