#include "profiler/trace/places.h"

#include <unordered_map>

namespace glassine::profiler {
namespace {

class Places {
 public:
  explicit Places(Trace& trace) : trace_(trace), spans_(trace.spans), cells_(trace.tracks.size(), kNoRow) {}

  // A span comes after those around it, after its forward op and after the ops that it computes.
  void hand_down() {
    name_fused_ops();
    for (Row span = 0; span < spans_.size(); ++span) {
      if (spans_.role[span] == Role::frame) cells_[spans_.track[span]] = span;
      if (is_operator(spans_.role[span])) place_operator(span);
      if (spans_.role[span] == Role::device) place_kernel(span);
    }
  }

 private:
  void name_fused_ops() {
    std::string names;
    for (const Link* link = spans_.fused.begin(); link != spans_.fused.end(); ++link) {
      names.append(names.empty() ? "" : ";").append(trace_.name_of(link->source));
      if (link + 1 == spans_.fused.end() || link[1].target != link->target)
        fill(link->target, Field::ops, trace_.strings.intern(std::exchange(names, {})));
    }
  }

  void place_operator(Row span) {
    const Row forward = spans_.cause[span], model = forward != kNoRow ? forward : spans_.op[span];
    if (forward != kNoRow) fill(span, Field::forward_op, spans_.name[forward]);
    if (forward == kNoRow && !is_backward(model)) return fill(span, Field::cell, cell_around(span));
    for (const Field field : {Field::cell, Field::stack, Field::forward_op})
      fill(span, field, trace_.field_id(model, field));
  }

  void place_kernel(Row span) {
    Row op = spans_.op[span];
    if (op != kNoRow && spans_.role[op] != Role::op) op = spans_.op[op];
    if (op == kNoRow || spans_.role[op] != Role::op) return fill(span, Field::cell, cell_around(span));
    fill(span, Field::ops, spans_.name[op]);
    for (const Field field : {Field::cell, Field::forward_op}) fill(span, field, trace_.field_id(op, field));
    const StringId stack = trace_.field_id(op, Field::stack);
    fill(span, Field::source, innermost_lines_.get(stack, [&] {
      const std::string_view frames = trace_.strings[stack];
      return trace_.strings.intern(frames.substr(0, frames.find(';')));
    }));
  }

  bool is_backward(Row op) const { return op != kNoRow && !trace_.field(op, Field::forward_op).empty(); }

  StringId cell_around(Row span) {
    Row& cell = cells_[spans_.track[span]];
    while (cell != kNoRow && spans_.end_ns(cell) <= spans_.start_ns[span]) cell = spans_.parent[cell];
    return cell == kNoRow ? StringId::empty : spans_.name[cell];
  }

  // Leaves a field that has a value as it is.
  void fill(Row span, Field field, StringId value) {
    if (value == StringId::empty) return;
    DetailId& id = spans_.detail[span];
    const uint64_t key = static_cast<uint64_t>(id) << 32 | static_cast<uint64_t>(value);
    const auto [filled, is_new] = filled_[static_cast<size_t>(field)].try_emplace(key, id);
    if (is_new && trace_.details.get(id, field) == StringId::empty) {
      Detail detail = trace_.details[id];
      detail.set(field, value);
      filled->second = trace_.details.intern(detail);
    }
    id = filled->second;
  }

  Trace& trace_;
  Spans& spans_;
  std::vector<Row> cells_;  // The last that began on each track.
  Memo<StringId> innermost_lines_;
  std::array<std::unordered_map<uint64_t, DetailId>, kFieldCount> filled_;  // By detail and value.
};

}  // namespace

void hand_down_places(Trace& trace) { Places(trace).hand_down(); }

}  // namespace glassine::profiler
