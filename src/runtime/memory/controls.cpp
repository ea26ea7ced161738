// What glassine/memory.h offers.
#include <map>

#include "base/fail.h"
#include "base/text.h"
#include "glassine/memory.h"
#include "runtime/graph/trace.h"
#include "runtime/memory/pool.h"
#include "runtime/process/queue.h"

namespace glassine::runtime {

using memory::Sources;
using memory::totals;

void set_memory(const MemoryOptions& options) {
  constexpr size_t kLeastMerged = size_t{1} << 20;
  const auto size = [](size_t bytes) { return format_bytes(static_cast<int64_t>(bytes)); };
  for (const auto& [name, bytes] : {std::pair{"init_size", options.init_size},
                                    {"increase_size", options.increase_size},
                                    {"max_size", options.max_size}}) {
    if (bytes == 0) fail({"set_memory", name, "0 bytes", "a size above 0"});
  }
  const size_t cap = std::min(options.max_size, memory::machine_bytes());
  Queue::let_all_finish();
  Sources& sources = Sources::instance();
  const std::lock_guard guard(sources.mutex);
  sources.trim_all();
  const size_t held = memory::usage().reserved, touched = options.huge_page_reserve_size;
  if (held > cap) fail({"set_memory", "max_size", size(cap), "at least the " + size(held) + " in use now"});
  if (touched > cap - held) {
    fail({"set_memory", "huge_page_reserve_size", size(std::min(touched, memory::kLargestBlock)),
          "at most the " + size(cap - held) + " that the cap and the machine leave"});
  }
  sources.cap = cap;
  sources.regions.set_growth(std::min(options.init_size, cap), std::min(options.increase_size, cap));
  totals.least_uncached = options.saves_memory ? kLeastMerged : SIZE_MAX;
  if (touched != 0 && !sources.regions.prefault(touched, sources.room()))
    fail(ErrorKind::memory, fmt::format("set_memory: the system refused {}; reserve less", size(touched)));
  sources.recount();
}

MemoryStats memory_stats() {
  Sources& sources = Sources::instance();
  const std::lock_guard slow_guard(sources.mutex);
  std::unique_lock guard(totals.lock);
  MemoryStats stats{totals.now.allocated, totals.now.reserved, totals.peak.allocated, totals.peak.reserved,
                    sources.regions.step()};
  guard.unlock();
  for (const auto& [address, size] : sources.regions.mapped())
    stats.regions.push_back({std::bit_cast<uintptr_t>(address), size});
  return stats;
}

void reset_max_memory_allocated() {
  const std::lock_guard guard(totals.lock);
  totals.peak.allocated = totals.now.allocated;
}

void reset_max_memory_reserved() {
  const std::lock_guard guard(totals.lock);
  totals.peak.reserved = totals.now.reserved;
}

void empty_cache() {
  Sources& sources = Sources::instance();
  const std::lock_guard guard(sources.mutex);
  sources.trim_all();
}

std::vector<size_t> memory_replay(std::span<const TrackedBlock> blocks) {
  std::multimap<int64_t, memory::Block> live_by_end;
  std::vector<size_t> peaks;
  size_t held = 0, peak = 0;
  for (const TrackedBlock& block : blocks) {
    for (; !live_by_end.empty() && live_by_end.begin()->first <= block.start;
         live_by_end.erase(live_by_end.begin()))
      held -= live_by_end.begin()->second.bytes();
    held += live_by_end.emplace(block.end, memory::Block(block.size))->second.bytes();
    peaks.push_back(peak = std::max(peak, held));
  }
  return peaks;
}

MemPool::MemPool(PluggableAllocator allocator) {
  auto pool = std::make_unique<memory::Pool>();
  pool->plugged = memory::plugged_source(std::move(allocator));
  Sources& sources = Sources::instance();
  std::unique_lock guard(sources.mutex);
  memory::Pool* kept = sources.plugged.emplace_back(std::move(pool)).get();
  guard.unlock();
  // Without an owner it only takes back its blocks, and ends with the last of them.
  pool_ = {kept, [&sources](memory::Pool* closed) {
             const std::lock_guard slow_guard(sources.mutex);
             std::unique_lock lists_guard(totals.lock);
             closed->caches = false;
             lists_guard.unlock();
             sources.flush(*closed);
             sources.drop_if_unused(*closed);
           }};
}

// A graph allocates when it runs, so one ends at each border of the scope.
UseMemPool::UseMemPool(const MemPool& pool) {
  if (const graph::Capture* capture = graph::Trace::capture(); capture && !capture->is_sketch)
    fail(ErrorKind::state,
         "use_mem_pool: a replayed call allocates as a whole; put the block around the call");
  graph::Trace::cut();
  outer_ = memory::set_thread_pool(pool.pool_);
}

UseMemPool::~UseMemPool() {
  graph::Trace::cut_quietly();
  memory::set_thread_pool(std::move(outer_));
}

}  // namespace glassine::runtime
