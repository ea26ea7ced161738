#include "runtime/graph/graph_cache.h"

#include <xxhash.h>

#include <bit>

#include "base/recent.h"
#include "glassine/runtime.h"
#include "runtime/graph/compile_reason.h"
#include "runtime/graph/graph_compiler.h"
#include "runtime/graph/launch_modes.h"
#include "runtime/profiling/spans.h"

namespace glassine::graph {
namespace {

// An executable's memory grows with its record. The bound is some thousands of eager ops, or some hundreds of
// whole training steps of a small model.
constexpr size_t kMostCachedWords = size_t{1} << 20;

// All that decides an executable besides its record.
struct Settings {
  int64_t threads;
  uint64_t compiler = 0;
  uint64_t dumping_function = 0;  // It would leave no dump if it used another's graph.
  const LaunchMode* mode = nullptr;
  const Queue* queue;

  explicit Settings(const Origin& origin) : threads(runtime::get_num_threads()), queue(origin.queue) {
    const Function* function = origin.function;
    if (!function) return;
    compiler = uint64_t{function->passes} << 3 | uint64_t{origin.foresight != nullptr} << 2 |
               uint64_t{function->generalises} << 1 | 1;
    dumping_function = function->dump_folder.empty() ? 0 : function->number;
    mode = launch_mode();
  }
  uint64_t hash() const {
    return (threads << 48) ^ (compiler << 32) ^ dumping_function ^ std::bit_cast<uintptr_t>(mode) ^
           std::bit_cast<uintptr_t>(queue);
  }
  friend bool operator==(const Settings&, const Settings&) = default;
};

class GraphCache {
 public:
  const SharedRunnable& get(const Record& record, const Origin& origin) {
    const RecordWords words = record.words();
    const Settings settings(origin);
    const uint64_t hash = XXH3_64bits(words.data(), words.size_bytes()) ^ settings.hash();
    const Entry* found = entries_.find(hash);
    if (found && found->settings == settings && std::ranges::equal(*found->runnable->words, words))
      return found->runnable;
    const auto kept = std::make_shared<const std::vector<int64_t>>(words.begin(), words.end());
    Entry entry{settings, std::make_shared<const Runnable>(
                              origin.function ? compiler_.compile(kept, origin, settings.mode)
                                              : compile_op(record, kept))};
    return entries_.insert(hash, std::move(entry), words.size() + kWordsPerEntry).runnable;
  }

 private:
  struct Entry {
    Settings settings;
    SharedRunnable runnable;
  };

  static Runnable compile_op(const Record& record, const SharedWords& words) {
    profiling::CompileSpan span("op");
    if (span.is_recorded()) span.set_reason("first use: " + describe_record(*words));
    return {words, Executable(schedule(record.lower()))};
  }

  Recent<Entry> entries_{kMostCachedWords};
  GraphCompiler compiler_;
};

}  // namespace

const SharedRunnable& runnable_for(const Record& record, const Origin& origin) {
  static const recorder::SiteId site = recorder::host_site("api", "find_graph");
  const recorder::Span span(site, recorder::Feature::internals);
  thread_local GraphCache cache;
  return cache.get(record, origin);
}

}  // namespace glassine::graph
