#include "profiler/trace/spans.h"

#include <functional>
#include <vector>

#include "base/fail.h"
#include "base/threads.h"
#include "profiler/trace/order.h"

namespace glassine::profiler {
namespace {

template <class Visit>
void for_each_column(Spans& spans, Visit visit) {
  std::apply(
      [&](auto&... columns) { (visit(columns), ...); },
      std::tie(spans.start_ns, spans.duration_ns, spans.place, spans.arguments, spans.name, spans.category,
               spans.track, spans.detail, spans.role, spans.kind, spans.parent, spans.op, spans.cause));
}

}  // namespace

Row Spans::push_back(const Span& span) {
  const Row row = size();
  if (row == kNoRow - 1) fail(ErrorKind::value, "a rank has over 4 billion spans; record fewer steps");
  start_ns.push_back(span.start_ns);
  duration_ns.push_back(span.duration_ns);
  name.push_back(span.name);
  category.push_back(span.category);
  track.push_back(span.track);
  detail.push_back(span.detail);
  role.push_back(span.role);
  kind.push_back(span.kind);
  place.push_back(span.place);
  set_arguments(row, span.arguments);
  return row;
}

void Spans::set_arguments(Row row, ArgumentsId id) {
  if (id == ArgumentsId::none && arguments.empty()) return;
  while (arguments.size() < size()) arguments.push_back(ArgumentsId::none);
  arguments[row] = id;
}

void Spans::truncate(Row rows) {
  for_each_column(*this, [rows](auto& column) { column.truncate(rows); });
  fused.erase_if([rows](Link link) { return link.source >= rows || link.target >= rows; });
}

FlatVector<Row> Spans::order_by_time(bool later_is_outer) const {
  return order_by_key(
      size(), [this](Row row) { return start_ns[row]; },
      [this, later_is_outer](Row a, Row b) {
        return duration_ns[a] != duration_ns[b] ? duration_ns[a] > duration_ns[b]
               : later_is_outer                 ? b < a
                                                : a < b;
      });
}

FlatVector<Row> Spans::reorder(const FlatVector<Row>& order, int threads) {
  const Row old_size = size();
  std::vector<std::function<void()>> moves;
  for_each_column(*this, [&]<class T>(FlatVector<T>& column) {
    if (column.empty()) return;
    moves.emplace_back([&] {
      FlatVector<T> moved(order.size());
      for (size_t row = 0; row < order.size(); ++row) moved[row] = column[order[row]];
      column = std::move(moved);
    });
  });
  // Each thread holds a second copy of a column, so more would raise the peak of memory.
  run_tasks(moves, order.size() < kRowsWorthThreads ? 1 : std::min(threads, 2));

  FlatVector<Row> new_rows(old_size, kNoRow);
  for (Row row = 0; row < order.size(); ++row) new_rows[order[row]] = row;
  for (FlatVector<Row>* links : {&parent, &op, &cause}) {
    for (Row& link : *links) link = link == kNoRow ? kNoRow : new_rows[link];
  }
  for (Link& link : fused) link = {new_rows[link.source], new_rows[link.target]};
  fused.erase_if([](Link link) { return link.source == kNoRow || link.target == kNoRow; });
  return new_rows;
}

}  // namespace glassine::profiler
