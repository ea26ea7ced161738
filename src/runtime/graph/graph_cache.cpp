#include "runtime/graph/graph_cache.h"

#include <xxhash.h>

#include <list>
#include <unordered_map>

#include "glassine/runtime.h"
#include "runtime/graph/compile_reason.h"
#include "runtime/process/counters.h"
#include "runtime/profiling/spans.h"

namespace glassine::graph {
namespace {

// An executable's memory grows with its record. The bound is some thousands of eager ops, or some tens of
// whole training steps of a large model.
constexpr size_t kWordsPerEntry = 200;
constexpr size_t kMostWords = size_t{1} << 20;

class GraphCache {
 public:
  const Executable& get(const Record& record, Origin origin) {
    const std::span<const int64_t> words = record.words();
    const uint64_t settings =
        static_cast<uint64_t>(runtime::get_num_threads()) << 1 | static_cast<uint64_t>(origin.is_jit());
    const uint64_t hash = XXH3_64bits(words.data(), words.size_bytes()) ^ settings;
    if (const auto found = by_hash_.find(hash); found != by_hash_.end()) {
      const auto entry = found->second;
      if (std::ranges::equal(entry->words, words)) {
        recent_.splice(recent_.begin(), recent_, entry);
        return entry->executable;
      }
      evict(entry);
    }
    recent_.push_front({hash, origin, {words.begin(), words.end()}, compile(record, origin)});
    by_hash_[hash] = recent_.begin();
    words_ += words.size() + kWordsPerEntry;
    while (words_ > kMostWords && recent_.size() > 1) evict(std::prev(recent_.end()));
    return recent_.front().executable;
  }

 private:
  struct Entry {
    uint64_t hash;
    Origin origin;
    std::vector<int64_t> words;
    Executable executable;
  };

  Executable compile(const Record& record, Origin origin) const {
    profiling::CompileSpan span(origin.is_jit() ? "graph" : "op");
    if (span.is_recorded()) span.set_reason(reason_to_compile(record.words(), origin));
    const Program program = schedule(record.lower());
    return {program, {}, origin.is_jit() ? static_cast<uint32_t>(++live_counters.graphs_compiled) : 0};
  }

  std::string reason_to_compile(RecordWords words, Origin origin) const {
    if (!origin.is_jit()) return "first use: " + describe_record(words);
    const Entry* closest = nullptr;
    int64_t longest_match = -1;
    for (const Entry& entry : recent_) {
      if (entry.origin != origin) continue;
      const int64_t match = std::ranges::mismatch(words, entry.words).in1 - words.begin();
      if (match <= longest_match) continue;
      longest_match = match;
      closest = &entry;
    }
    if (!closest)
      return (origin.part == 0 ? "first call: " : "first run of a later part: ") + describe_record(words);
    const std::string change = describe_change(closest->words, words);
    return change.empty() ? "the number of threads changed" : change;
  }

  void evict(std::list<Entry>::iterator entry) {
    words_ -= entry->words.size() + kWordsPerEntry;
    by_hash_.erase(entry->hash);
    recent_.erase(entry);
  }

  std::list<Entry> recent_;  // The one used last comes first.
  std::unordered_map<uint64_t, std::list<Entry>::iterator> by_hash_;
  size_t words_ = 0;
};

}  // namespace

const Executable& executable_for(const Record& record, Origin origin) {
  static const recorder::SiteId site = recorder::host_site("api", "find_graph");
  const recorder::Span span(site, recorder::Feature::internals);
  thread_local GraphCache cache;
  return cache.get(record, origin);
}

}  // namespace glassine::graph
