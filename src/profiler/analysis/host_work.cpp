#include "profiler/analysis/host_work.h"

namespace glassine::profiler {

std::vector<HostWork> host_work(const Trace& trace) {
  struct OpenSpan {
    int64_t end_ns;
    HostWork* row;  // Null for a kernel.
  };
  const Spans& spans = trace.spans;
  std::map<std::pair<StringId, StringId>, HostWork> groups;
  std::vector<std::vector<OpenSpan>> stacks(trace.tracks.size());
  for (size_t span = 0; span < spans.size(); ++span) {
    const int64_t start_ns = spans.start_ns[span];
    int64_t end_ns = spans.end_ns(span);
    std::vector<OpenSpan>& stack = stacks[spans.track[span]];
    while (!stack.empty() && stack.back().end_ns <= start_ns) stack.pop_back();
    if (!stack.empty()) {
      end_ns = std::min(end_ns, stack.back().end_ns);
      if (stack.back().row != nullptr) stack.back().row->self_ns -= end_ns - start_ns;
    }

    HostWork* row = nullptr;
    if (!spans.is_kernel(span)) {
      row = &groups[{spans.type[span], spans.name[span]}];
      if (row->durations.count == 0) {
        row->category = trace.strings[spans.type[span]];
        row->name = trace.strings[spans.name[span]];
      }
      row->durations.add(spans.duration_ns[span]);
      row->self_ns += std::min(spans.duration_ns[span], INT64_MAX - row->self_ns);
    }
    stack.push_back({end_ns, row});
  }
  return by_falling_total(std::move(groups));
}

}  // namespace glassine::profiler
