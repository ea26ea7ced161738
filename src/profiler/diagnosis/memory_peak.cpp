#include "profiler/diagnosis/memory_peak.h"

#include <span>

#include "profiler/analysis/memory.h"
#include "profiler/diagnosis/operator_kinds.h"
#include "profiler/diagnosis/statistics.h"

namespace glassine::profiler {

int64_t MemoryCurve::allocated_at(int64_t time_ns) const {
  const auto after = std::ranges::upper_bound(points, time_ns, {}, &MemoryPoint::time_ns);
  return after == points.begin() ? 0 : after[-1].allocated;
}

MemoryPoint MemoryCurve::peak() const {
  return points.empty() ? MemoryPoint() : *std::ranges::max_element(points, {}, &MemoryPoint::allocated);
}

void MemoryCurve::thin(size_t count) {
  if (points.size() <= 2 * count) return;
  std::vector<MemoryPoint> kept;
  for (size_t part = 0; part < count; ++part) {
    const std::span stretch(points.data() + part * points.size() / count,
                            points.data() + (part + 1) * points.size() / count);
    kept.push_back(*std::ranges::max_element(stretch, {}, &MemoryPoint::allocated));
    kept.push_back(stretch.back());
  }
  points = std::move(kept);
}

MemoryCurve memory_curve(const Trace& trace) {
  // Of a vendor's several pools, the highest is the sum of the others.
  std::map<std::pair<StringId, StringId>, MemoryCurve> curves;
  for (const MemorySample& sample : memory_samples(trace)) {
    if (sample.pool.allocated != kUnknown && sample.time_ns != kUnknown)
      curves[{sample.device, sample.component}].points.push_back(
          {sample.time_ns, sample.pool.allocated, sample.pool.reserved});
  }
  MemoryCurve best;
  const auto merit = [](const MemoryCurve& curve) {
    return std::pair(!curve.device.empty() && curve.device != "CPU", curve.peak().allocated);
  };
  const std::map<StringId, int64_t> totals = peak_memory(trace);
  for (auto& [key, curve] : curves) {
    const StringId device = key.first;
    curve.device = trace.strings[device];
    curve.has_totals = totals.contains(device);
    if (!std::ranges::is_sorted(curve.points, {}, &MemoryPoint::time_ns))
      std::ranges::sort(curve.points, {}, &MemoryPoint::time_ns);
    if (merit(curve) > merit(best)) best = std::move(curve);
  }
  return best;
}

std::vector<MemoryHolder> memory_holders(const Trace& trace, const std::string& device, Extent born) {
  // Without addresses, no release can be matched to its block.
  if (std::ranges::any_of(trace.memory_events,
                          [](const MemoryEvent& event) { return event.address == kUnknown; }))
    return {};
  const Spans& spans = trace.spans;
  const bool has_frames = std::ranges::count(spans.role, Role::frame) > 0;
  std::map<std::pair<std::string_view, std::string_view>, MemoryHolder> sums;
  for (const MemoryBlock& block : memory_blocks(trace)) {
    if (trace.strings[block.device] != device || block.allocated_ns == kUnknown ||
        block.allocated_ns < born.start_ns || block.allocated_ns > born.end_ns ||
        (block.released_ns != kUnknown && block.released_ns <= born.end_ns))
      continue;
    // The operator that asked for the memory says more than `aten::empty`.
    Row op = block.op;
    while (op != kNoRow && spans.op[op] != kNoRow && trace.name_of(spans.op[op]).starts_with("aten::"))
      op = spans.op[op];
    const bool has_source = op != kNoRow && (has_frames || !trace.field(op, Field::stack).empty());
    MemoryHolder& sum = sums[{op == kNoRow ? trace.strings[block.name] : trace.name_of(op),
                              has_source ? source_of(trace, op) : ""}];
    add_saturating(sum.bytes, block.bytes);
    ++sum.blocks;
  }
  std::vector<MemoryHolder> holders;
  holders.reserve(sums.size());
  for (const auto& [key, sum] : sums)
    holders.push_back({std::string(key.first), std::string(key.second), sum.bytes, sum.blocks});
  keep_largest(holders, holders.size(), [](const MemoryHolder& holder) { return holder.bytes; });
  return holders;
}

std::vector<MemoryHolder> holders_at_peak(const Trace& trace, const MemoryCurve& curve) {
  if (curve.points.empty()) return {};
  const MemoryPoint peak = curve.peak();
  std::vector<MemoryHolder> holders = memory_holders(trace, curve.device, {INT64_MIN + 1, peak.time_ns});
  std::erase_if(holders, [](const MemoryHolder& holder) { return holder.op.empty(); });
  int64_t explained = 0;
  for (const MemoryHolder& holder : holders) add_saturating(explained, holder.bytes);
  if (explained < peak.allocated)
    holders.push_back({.bytes = peak.allocated - explained, .blocks = kUnknown});
  return holders;
}

}  // namespace glassine::profiler
