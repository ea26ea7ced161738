#include "profiler/trace/links.h"

#include <span>
#include <tuple>

#include "base/text.h"
#include "base/threads.h"
#include "profiler/trace/order.h"

namespace glassine::profiler {
namespace {

constexpr WarningKind kOverlap{
    "overlap", Severity::note,
    "Events overlap others on their thread or stream. All are kept; busy time counts an overlap once, and a "
    "sum by name does not."};
constexpr WarningKind kMissingKernels{"missing_kernels", Severity::loss,
                                      "Kernels were launched that the trace does not hold: the profiler's "
                                      "buffer filled, or they ran outside its "
                                      "window. If they are many, record fewer steps."};

bool nests(Role role) { return role != Role::transfer && role != Role::instant && role != Role::other; }

// Counts cases and remembers the first.
struct Cases {
  int64_t count = 0;
  Row first = kNoRow;

  void add(Row span) { first = count++ == 0 ? span : first; }
  void raise(const WarningKind& kind, const Trace& trace, Warnings& warnings) const {
    if (count > 0) warnings.raise(kind, trace.where(first), count);
  }
};

// A span is inside the one in which it starts, even if it ends later.
void nest(Trace& trace, bool nested_kernels_repeat, Warnings& warnings) {
  // Older traces round starts and lengths to microseconds, each on its own.
  constexpr int64_t kRoundingNs = 1000;
  struct Open {
    int64_t end_ns;
    Row span;
  };
  Spans& spans = trace.spans;
  std::vector<std::vector<Open>> stacks(2 * trace.tracks.size());
  Cases overlaps;
  for (Row span = 0; span < spans.size(); ++span) {
    const Role role = spans.role[span];
    if (!nests(role)) continue;
    std::vector<Open>& stack = stacks[2 * spans.track[span] + (role == Role::frame ? 1 : 0)];
    const int64_t start_ns = spans.start_ns[span];
    int64_t end_ns = spans.end_ns(span);
    // An empty span at another's very end is its last child.
    while (!stack.empty() && stack.back().end_ns <= start_ns &&
           (stack.back().end_ns < end_ns || spans.duration_ns[stack.back().span] == 0)) {
      stack.pop_back();
    }
    if (!stack.empty()) {
      const Open outer = stack.back();
      if (role == Role::device && spans.role[outer.span] == Role::device) {
        if (nested_kernels_repeat && end_ns <= outer.end_ns) {
          spans.kind[span] = SpanKind::none;
          continue;
        }
        if (spans.is_kernel(span) && spans.is_kernel(outer.span) && outer.end_ns - start_ns > kRoundingNs)
          overlaps.add(span);
        stack.pop_back();
      } else {
        if (end_ns - outer.end_ns > kRoundingNs) overlaps.add(span);
        end_ns = std::min(end_ns, outer.end_ns);
        spans.parent[span] = outer.span;
        spans.op[span] = is_operator(spans.role[outer.span]) ? outer.span : spans.op[outer.span];
      }
    }
    stack.push_back({end_ns, span});
  }
  overlaps.raise(kOverlap, trace, warnings);
}

Row span_of(const LinkEnd& end, Row innermost, const Spans& spans) {
  if (innermost == kNoRow) return kNoRow;
  if (!end.is_source && end.kind != LinkKind::backward) {
    const bool starts_here =
        spans.role[innermost] == Role::device && spans.start_ns[innermost] == end.time_ns;
    return starts_here ? innermost : kNoRow;
  }
  if (end.kind == LinkKind::launch) return spans.role[innermost] == Role::api ? innermost : kNoRow;
  return is_operator(spans.role[innermost]) ? innermost : spans.op[innermost];
}

// Returns whether any of them leads to a backward operator.
bool join_ends(Trace& trace, const FlatVector<LinkEnd>& ends) {
  struct Bound : LinkEnd {
    Row span;

    auto flow() const { return std::tuple(reading, kind, id); }
  };
  Spans& spans = trace.spans;
  FlatVector<Bound> bound;
  SpanFinder finder(trace);
  for (const uint32_t index :
       order_by_key(ends.size(), [&](uint32_t end) { return ends[end].time_ns; }, std::less())) {
    const LinkEnd& end = ends[index];
    if (const Row span = span_of(end, finder.at(end.track, end.time_ns), spans); span != kNoRow)
      bound.push_back({end, span});
  }

  // Where an id is used again, a target takes the last source before it. A device's clock can lag the
  // host's, so it takes the first source if there is none before.
  std::ranges::sort(bound, {}, [](const Bound& end) {
    return std::tuple(end.flow(), end.time_ns, !end.is_source, end.span);
  });
  bool has_backward = false;
  for (Bound *first = bound.begin(), *last = first; first != bound.end(); first = last) {
    last = std::find_if(first, bound.end(), [&](const Bound& end) { return end.flow() != first->flow(); });
    const Bound* source = std::find_if(first, last, [](const Bound& end) { return end.is_source; });
    if (source == last) continue;
    for (const Bound& end : std::span(first, last)) {
      if (end.is_source) source = &end;
      if (end.span == source->span) continue;
      (end.kind == LinkKind::op ? spans.op : spans.cause)[end.span] = source->span;
      has_backward |= end.kind == LinkKind::backward;
    }
  }
  return has_backward;
}

// Several forward operators carry a number, and the last of them made the backward one.
void join_sequences(Spans& spans, const PendingLinks& links, const FlatVector<Row>& new_rows) {
  std::vector<std::pair<int64_t, Row>> forwards;
  forwards.reserve(links.forward_sequences.size());
  for (const Keyed forward : links.forward_sequences)
    forwards.emplace_back(forward.key, new_rows[forward.span]);
  std::ranges::sort(forwards);
  for (const Keyed backward : links.backward_sequences) {
    const Row span = new_rows[backward.span];
    const auto after = std::ranges::lower_bound(forwards, std::pair(backward.key, span));
    if (after != forwards.begin() && after[-1].first == backward.key) spans.cause[span] = after[-1].second;
  }
}

enum class Call : uint8_t { other, launch, begin_capture, end_capture };

Call call_named(std::string_view api) {
  if (!starts_with_any(api, {"cu", "hip"})) return Call::other;
  if (contains(api, "StreamBeginCapture")) return Call::begin_capture;
  if (contains(api, "StreamEndCapture")) return Call::end_capture;
  return contains_any(api, {"LaunchKernel", "GraphLaunch"}) ? Call::launch : Call::other;
}

// As in PyTorch, an annotation inside an operator does not take its kernels.
Row operator_around(const Spans& spans, Row launch) {
  constexpr int kMostAnnotations = 8;
  Row outer = spans.op[launch];
  for (int level = 0; level < kMostAnnotations && outer != kNoRow; ++level, outer = spans.op[outer]) {
    if (spans.role[outer] == Role::op) return outer;
  }
  return spans.op[launch];
}

// Gives tasks the operator of their launch. Returns whether a device was traced.
bool follow_launches(Trace& trace, Warnings& warnings) {
  Spans& spans = trace.spans;
  std::vector<bool> has_task(spans.size());
  bool has_kernels = false;
  for (Row span = 0; span < spans.size(); ++span) {
    if (spans.role[span] != Role::device) continue;
    has_kernels |= spans.is_kernel(span);
    const Row launch = spans.cause[span];
    if (launch == kNoRow) continue;
    has_task[launch] = true;
    if (const Row outer = spans.parent[launch]; outer != kNoRow && spans.role[outer] == Role::api)
      has_task[outer] = true;
    // On Ascend a queue lies between a launch and its operator, and only the task knows that.
    if (spans.op[launch] == kNoRow) {
      spans.op[launch] = spans.op[span];
    } else if (spans.op[span] == kNoRow && spans.track[spans.op[launch]] == spans.track[launch]) {
      spans.op[span] = operator_around(spans, launch);
    }
  }
  Cases missing;
  Memo<Call> calls;
  int captures = 0;  // While a graph is captured, launches are only noted.
  for (Row span = 0; span < spans.size(); ++span) {
    if (spans.role[span] != Role::api || has_task[span]) continue;
    const Row outer = spans.parent[span];
    if (outer != kNoRow && has_task[outer]) continue;  // The driver's call inside the runtime's.
    const Call call = calls.get(spans.name[span], [&] { return call_named(trace.name_of(span)); });
    captures = std::max(captures + (call == Call::begin_capture ? 1 : call == Call::end_capture ? -1 : 0), 0);
    if (call == Call::launch && captures == 0) missing.add(span);
  }
  missing.raise(kMissingKernels, trace, warnings);
  return has_kernels || missing.count > 0;
}

void settle_stand_ins(Spans& spans, bool has_device) {
  std::vector<bool> is_covered(has_device ? 0 : spans.size());
  for (Row span = 0; span < spans.size(); ++span) {
    if (spans.role[span] == Role::device) continue;
    if (has_device) {
      spans.kind[span] = SpanKind::none;
      continue;
    }
    const Row parent = spans.parent[span];
    if (parent == kNoRow || (!is_covered[parent] && !spans.is_kernel(parent))) continue;
    is_covered[span] = true;
    if (spans.kind[span] != SpanKind::communication || spans.kind[parent] == SpanKind::communication)
      spans.kind[span] = SpanKind::none;
  }
}

void join_launches(const Spans& spans, FlatVector<Keyed> correlated, PendingLinks& links) {
  FlatVector<Keyed> calls;
  for (const Keyed entry : correlated) {
    if (spans.role[entry.span] == Role::api) calls.push_back(entry);
  }
  const auto is_before = [&](Keyed a, Keyed b) {
    if (a.key != b.key) return a.key < b.key;
    return std::pair(spans.start_ns[a.span], a.span) < std::pair(spans.start_ns[b.span], b.span);
  };
  if (calls.empty()) return;
  FlatVector<Keyed> sorted;
  for (const uint32_t index : order_by_key(
           calls.size(), [&](uint32_t call) { return calls[call].key; },
           [&](uint32_t a, uint32_t b) { return is_before(calls[a], calls[b]); })) {
    sorted.push_back(calls[index]);
  }
  calls = std::move(sorted);

  const Keyed* call = calls.begin();
  for (const Keyed task : correlated) {
    if (spans.role[task.span] != Role::device) continue;
    // Tasks come nearly in the order of their launches, so the neighbourhood of the last one is tried first.
    constexpr ptrdiff_t kNear = 32;
    const Keyed* low = call - std::min(kNear, call - calls.begin());
    const Keyed* high = call + std::min(kNear, calls.end() - call - 1);
    const bool is_near = low->key < task.key && task.key < high->key;
    const Keyed* after = is_near ? std::lower_bound(low, high, task, is_before)
                                 : std::lower_bound(calls.begin(), calls.end(), task, is_before);
    // The last call before the task; or the first after it, where the device's clock lags.
    const bool is_earlier = after != calls.begin() && after[-1].key == task.key;
    if (!is_earlier && (after == calls.end() || after->key != task.key)) continue;
    call = is_earlier ? after - 1 : after;
    links.launches.push_back({call->span, task.span});
  }
}

}  // namespace

void link_spans(Trace& trace, PendingLinks links, Warnings& warnings, int threads) {
  Spans& spans = trace.spans;
  FlatVector<Row> order;
  const auto join = [&] {
    for (FlatVector<Keyed>& correlated : links.correlations)
      join_launches(spans, std::move(correlated), links);
  };
  run_tasks({[&] { order = spans.order_by_time(links.later_is_outer); }, join},
            spans.size() < kRowsWorthThreads ? 1 : std::min(threads, 2));
  const FlatVector<Row> new_rows = spans.reorder(std::exchange(order, {}), threads);
  for (FlatVector<Row>* column : {&spans.parent, &spans.op, &spans.cause})
    *column = FlatVector<Row>(spans.size(), kNoRow);
  nest(trace, links.nested_kernels_repeat, warnings);

  for (const auto [source, target] : links.launches) spans.cause[new_rows[target]] = new_rows[source];
  for (const auto [source, target] : links.backwards) spans.cause[new_rows[target]] = new_rows[source];
  for (const auto [source, target] : links.operators) spans.op[new_rows[target]] = new_rows[source];
  const bool has_backward_flows = !links.ends.empty() && join_ends(trace, links.ends);
  if (!has_backward_flows && links.backwards.empty()) join_sequences(spans, links, new_rows);
  settle_stand_ins(spans, follow_launches(trace, warnings));
}

Row SpanFinder::at(uint32_t track, int64_t time_ns) {
  for (; next_ < spans_.size() && spans_.start_ns[next_] <= time_ns; ++next_) {
    const Role role = spans_.role[next_];
    if (nests(role) && role != Role::frame) open_[spans_.track[next_]] = next_;
  }
  Row& span = open_[track];
  while (span != kNoRow && spans_.end_ns(span) < time_ns) span = spans_.parent[span];
  return span;
}

}  // namespace glassine::profiler
