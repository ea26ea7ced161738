#include "profiler/analysis/memory.h"

#include <numeric>

#include "profiler/trace/links.h"

namespace glassine::profiler {
namespace {

// Events at the same moment keep the file's order.
std::vector<const MemoryEvent*> in_order(const Trace& trace) {
  std::vector<const MemoryEvent*> events(trace.memory_events.size());
  std::iota(events.begin(), events.end(), trace.memory_events.begin());
  std::ranges::sort(events, {}, [](const MemoryEvent* event) { return std::pair(event->time_ns, event); });
  return events;
}

}  // namespace

std::vector<MemoryBlock> memory_blocks(const Trace& trace) {
  const Spans& spans = trace.spans;
  std::vector<MemoryBlock> blocks;
  std::map<std::pair<StringId, int64_t>, size_t> live;  // By device and address.
  for_each_memory_event(trace, [&](const MemoryEvent& event, Row op) {
    const PoolState pool{event.allocated, event.reserved};
    const std::pair key(event.device, event.address);
    if (event.bytes < 0) {
      const auto found = live.find(key);
      MemoryBlock& block =
          found != live.end()
              ? blocks[found->second]
              : blocks.emplace_back(MemoryBlock{.device = event.device, .bytes = -event.bytes});
      block.released_ns = event.time_ns;
      block.at_release = pool;
      if (found != live.end()) live.erase(found);
      return;
    }
    if (event.address != kUnknown) live[key] = blocks.size();
    blocks.push_back({.name = op == kNoRow ? StringId::empty : spans.name[op],
                      .device = event.device,
                      .bytes = event.bytes,
                      .allocated_ns = event.time_ns,
                      .at_allocation = pool,
                      .op = op});
  });
  blocks.insert(blocks.end(), trace.given.blocks.begin(), trace.given.blocks.end());
  return blocks;
}

void for_each_memory_event(const Trace& trace, const std::function<void(const MemoryEvent&, Row)>& visit) {
  const Spans& spans = trace.spans;
  SpanFinder finder(trace);
  for (const MemoryEvent* event : in_order(trace)) {
    const Row inner = finder.at(event->track, event->time_ns);
    visit(*event, inner == kNoRow || is_operator(spans.role[inner]) ? inner : spans.op[inner]);
  }
}

std::vector<MemorySample> memory_samples(const Trace& trace) {
  std::vector<MemorySample> samples;
  std::map<StringId, int64_t> sums;
  for (const MemoryEvent* event : in_order(trace)) {
    int64_t& sum = sums[event->device];
    add_saturating(sum, event->bytes);
    samples.push_back({.device = event->device,
                       .time_ns = event->time_ns,
                       .pool = {event->allocated != kUnknown ? event->allocated : sum, event->reserved}});
  }
  samples.insert(samples.end(), trace.given.memory.begin(), trace.given.memory.end());
  return samples;
}

std::map<StringId, int64_t> peak_memory(const Trace& trace) {
  std::map<StringId, int64_t> peaks;
  const auto add = [&](StringId device, int64_t bytes) {
    if (bytes > 0) peaks[device] = std::max(peaks[device], bytes);
  };
  for (const MemoryEvent& event : trace.memory_events) add(event.device, event.allocated);
  for (const MemorySample& sample : trace.given.memory) add(sample.device, sample.pool.allocated);
  return peaks;
}

}  // namespace glassine::profiler
