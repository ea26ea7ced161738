#include "runtime/tile/survey.h"

#include "glassine/error.h"

namespace glassine::tiles {
namespace {

// Around all that one piece reads of a buffer, or writes.
struct Box {
  int32_t buffer;
  bool is_written;
  int64_t piece;
  Shape first, end;
};

class Surveyor {
 public:
  explicit Surveyor(const Frame& frame) : frame_(frame), uses_(frame.buffers.size()) {}

  template <class Walk>
  std::optional<Frame::Cost> survey(const Walk& walk) {
    try {
      walk(frame_, [&](const Statement& statement) { visit(statement); });
    } catch (const Error&) {
      return std::nullopt;  // The real run fails too, at the proper point.
    }
    const auto is_foreseeable = [](const Use& use) { return !use.gives_integers || !use.is_written; };
    return std::ranges::all_of(uses_, is_foreseeable) ? std::optional(cost_) : std::nullopt;
  }

  void start_piece(int64_t piece) {
    piece_ = piece;
    first_own_box_ = boxes_.size();
  }

  bool are_pieces_independent() const {
    const auto conflicts = [&](const Box& written) {
      return written.is_written &&
             std::ranges::any_of(boxes_, [&](const Box& box) { return overlap(written, box); });
    };
    return !changes_shared_sizes_ && std::ranges::none_of(boxes_, conflicts);
  }

 private:
  struct Use {
    bool is_private = false;  // To a pass.
    bool is_written = false, gives_integers = false;
  };

  int32_t memory_of(int32_t buffer) const { return frame_.program->buffers[buffer].memory; }

  bool overlap(const Box& a, const Box& b) const {
    if (a.piece == b.piece || memory_of(a.buffer) != memory_of(b.buffer)) return false;
    for (size_t axis = 0; a.buffer == b.buffer && axis < a.first.size(); ++axis) {
      if (a.end[axis] <= b.first[axis] || b.end[axis] <= a.first[axis]) return false;
    }
    return true;
  }

  void visit(const Statement& statement) {
    switch (statement.action) {
      case Action::loop:
      case Action::parallel_loop: {
        const Passes passes = frame_.passes_of(statement);
        return frame_.walk(statement, passes, 0, passes.count, [&](const Statement& inner) { visit(inner); });
      }
      case Action::block:
        for (const Group& group : frame_.program->blocks[statement.subject]) visit(group);
        return;
      case Action::allocate:
        uses_[statement.subject].is_private = true;
        frame_.buffers[statement.subject].data = nullptr;
        break;
      case Action::set_valid:
        changes_shared_sizes_ |= !uses_[statement.subject].is_private;
        break;
      case Action::element:
        // A stale value could bound a loop that never ends.
        if (!frame_.buffers[statement.subject].data || uses_[memory_of(statement.subject)].is_written)
          throw Error(ErrorKind::state, "it is not known yet");
        uses_[memory_of(statement.subject)].gives_integers = true;
        break;
      default:
        break;
    }
    frame_.execute(statement);
  }

  void visit(const Group& group) {
    const Frame::Cost cost = frame_.cost_of(group);
    cost_.flops += cost.flops;
    cost_.products += cost.products;
    cost_.elements += cost.elements;
    for (const Node& node : group.nodes) {
      if (node.kind == Node::Kind::window) touch(group, node, false);
      if (node.kind == Node::Kind::store) touch(group, group.nodes[node.operands[0].node], true);
    }
  }

  void touch(const Group& group, const Node& window, bool is_written) {
    Use& use = uses_[memory_of(window.buffer)];
    if (use.is_private || !frame_.program->buffers[memory_of(window.buffer)].is_written) return;
    use.is_written |= is_written;
    Box box{window.buffer, is_written, piece_};
    for (const Slot offset : window.slots) {
      box.first.push_back(frame_.slots[offset]);
      box.end.push_back(frame_.slots[offset] + 1);
    }
    for (size_t axis = 0; axis < window.axes.size(); ++axis) {
      const int64_t size = frame_.size_of(group, window, axis);
      if (size == 0) return;
      if (window.axes[axis] >= 0) box.end[window.axes[axis]] += size - 1;
    }
    for (size_t i = first_own_box_; i < boxes_.size(); ++i) {
      Box& known = boxes_[i];
      if (known.buffer != box.buffer || known.is_written != is_written) continue;
      for (size_t axis = 0; axis < box.first.size(); ++axis) {
        known.first[axis] = std::min(known.first[axis], box.first[axis]);
        known.end[axis] = std::max(known.end[axis], box.end[axis]);
      }
      return;
    }
    boxes_.push_back(std::move(box));
  }

  Frame frame_;
  std::vector<Use> uses_;  // By memory.
  Frame::Cost cost_;
  std::vector<Box> boxes_;
  size_t first_own_box_ = 0;
  int64_t piece_ = 0;
  bool changes_shared_sizes_ = false;
};

}  // namespace

std::optional<Survey> survey_loop(const Frame& frame, const Statement& loop, int64_t pieces) {
  const Passes passes = frame.passes_of(loop);
  Surveyor surveyor(frame);
  const std::optional<Frame::Cost> cost = surveyor.survey([&](Frame& own, const auto& visit) {
    for (int64_t piece = 0; piece < pieces; ++piece) {
      surveyor.start_piece(piece);
      own.walk(loop, passes, start_of_piece(passes.count, pieces, piece),
               start_of_piece(passes.count, pieces, piece + 1), visit);
    }
  });
  if (!cost) return std::nullopt;
  return Survey{*cost, surveyor.are_pieces_independent()};
}

std::optional<Frame::Cost> survey_kernel(const Frame& frame) {
  return Surveyor(frame).survey(
      [](Frame& own, const auto& visit) { own.walk(own.program->bodies.back(), visit); });
}

}  // namespace glassine::tiles
