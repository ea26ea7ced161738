#include "profiler/analysis/lineage.h"

#include "base/text.h"

namespace glassine::profiler {
namespace {

constexpr std::string_view kModulePrefix = "nn.Module: ";

}  // namespace

Lineage::Lineage(const Trace& trace)
    : trace_(trace),
      forward_(trace.spans.size(), kNoRow),
      frame_(trace.spans.size(), kNoRow),
      module_(trace.spans.size(), kNoRow),
      source_(trace.spans.size(), kNoRow) {
  const Spans& spans = trace.spans;
  // The engine's wrapper also accumulates the gradients of the operator inside it.
  for (Row span = 0; span < spans.size(); ++span) {
    if (!is_operator(spans.role[span]) || spans.cause[span] == kNoRow) continue;
    const Row outer = spans.op[span];
    forward_[outer != kNoRow && trace.name_of(outer).starts_with("autograd::engine") ? outer : span] =
        spans.cause[span];
  }
  std::vector<Row> open(trace.tracks.size(), kNoRow);
  for (Row span = 0; span < spans.size(); ++span) {
    const Row parent = spans.parent[span];
    Row& innermost = open[spans.track[span]];
    if (spans.role[span] == Role::frame) {
      const std::string_view name = trace.name_of(span);
      frame_[span] = parent;
      const bool is_cell = trace.category_of(span) == kCellCategory;
      module_[span] = is_cell || name.starts_with(kModulePrefix) ? span
                      : parent == kNoRow                         ? kNoRow
                                                                 : module_[parent];
      source_[span] = !is_cell && contains(name, ".py") ? span : parent == kNoRow ? kNoRow : source_[parent];
      innermost = span;
      continue;
    }
    while (innermost != kNoRow && spans.end_ns(innermost) <= spans.start_ns[span])
      innermost = spans.parent[innermost];
    if (spans.role[span] != Role::device || spans.op[span] != kNoRow) frame_[span] = innermost;
    if (forward_[span] == kNoRow && parent != kNoRow) forward_[span] = forward_[parent];
  }
}

Row Lineage::owner(Row span) const {
  const Spans& spans = trace_.spans;
  if (spans.role[span] == Role::transfer && spans.cause[span] != kNoRow) span = spans.cause[span];
  if (spans.role[span] != Role::device && spans.role[span] != Role::api) return span;
  const Row call = spans.role[span] == Role::device && spans.cause[span] != kNoRow ? spans.cause[span] : span;
  const Row op = spans.op[span];
  const bool is_unlaunched = call == span && spans.role[span] == Role::device;
  return op != kNoRow && (is_unlaunched || spans.track[op] != spans.track[call]) ? op : call;
}

Row Lineage::frame(Row span) const {
  const Row origin = forward(span);
  return frame_[origin != kNoRow ? origin : owner(span)];
}

Row Lineage::module(Row span) const {
  const Row inner = frame(span);
  return inner == kNoRow ? kNoRow : module_[inner];
}

std::string_view Lineage::module_name(Row span) const {
  if (const std::string_view cell = trace_.field(span, Field::cell); !cell.empty()) return cell;
  const Row found = module(span);
  const std::string_view name = found == kNoRow ? "" : trace_.name_of(found);
  return name.substr(name.starts_with(kModulePrefix) ? kModulePrefix.size() : 0);
}

std::string_view Lineage::source(Row span) const {
  if (const std::string_view line = trace_.field(span, Field::source); !line.empty()) return line;
  if (const Row inner = frame(span); inner != kNoRow && source_[inner] != kNoRow)
    return trace_.name_of(source_[inner]);
  const Spans& spans = trace_.spans;
  const Row op = forward(span) != kNoRow         ? forward(span)
                 : is_operator(spans.role[span]) ? span
                                                 : spans.op[span];
  const std::string_view stack = op == kNoRow ? "" : trace_.field(op, Field::stack);
  return stack.substr(0, stack.find(';'));
}

std::vector<Link> kernel_links(const Trace& trace) {
  const Spans& spans = trace.spans;
  std::vector<Link> links(spans.fused.begin(), spans.fused.end());
  std::vector<bool> is_listed(spans.size());
  for (const Link link : links) is_listed[link.target] = true;
  for (Row span = 0; span < spans.size(); ++span) {
    const Row op = spans.role[span] == Role::device ? spans.op[span] : span;
    if (spans.is_kernel(span) && !is_listed[span] && op != kNoRow && spans.role[op] == Role::op)
      links.push_back({op, span});
  }
  std::ranges::sort(links, {}, [](Link link) { return std::pair(link.target, link.source); });
  return links;
}

}  // namespace glassine::profiler
