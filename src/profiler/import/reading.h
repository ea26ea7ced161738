// What an importer is given.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "profiler/trace/links.h"

namespace glassine::profiler {

inline constexpr WarningKind kUnpaired{
    "unpaired_event", Severity::note,
    "Begins without an end were extended to the end of the trace, and ends without "
    "a begin became instants."};

enum class Depth : uint8_t {
  summary,  // Only what a summary needs: no arguments, counters or backward links.
  full,
};

struct LoadOptions {
  Depth depth = Depth::full;
  int threads = 1;
  size_t chunk_bytes = size_t{256} << 10;  // With its index, a chunk of JSON stays in the core's cache.
  // Is told of each pass over the files, and of their size.
  std::function<void(std::string_view, int64_t)> begin = [](std::string_view /*label*/, int64_t /*bytes*/) {};
  // Is told of the file bytes read since its last call, on the loading thread. It may throw to stop the load.
  std::function<void(int64_t)> advance = [](int64_t /*bytes*/) {};
};

namespace json {
struct Value;
}
// Parsed files that hold several ranks, by path.
using SharedDocuments = std::map<std::string, std::shared_ptr<const json::Value>>;

using Paths = std::span<const std::string>;

class Reading {
 public:
  Reading(Trace& target, Warnings& raised, const LoadOptions& chosen)
      : trace(target), warnings(raised), options(chosen) {}

  bool is_full() const { return options.depth == Depth::full; }
  StringId intern(std::string_view text) { return trace.strings.intern(text); }
  Place add_file(const std::string& path);
  uint32_t track(int64_t process_id, int64_t thread_id);
  // For formats that have devices and streams, but no processes for them.
  uint32_t device_track(int32_t device, int64_t stream);

  Trace& trace;
  Warnings& warnings;
  const LoadOptions& options;
  PendingLinks links;

  // These describe the recording that is being read.
  Row first_row = 0;
  uint16_t content = 0;  // What its better sources have given.
  SharedDocuments* documents = nullptr;
  std::optional<int32_t> part;  // The rank to take from a file that holds several.
  int32_t device = 0;           // For files that do not name theirs.

 private:
  std::map<std::pair<int64_t, int64_t>, uint32_t> tracks_;
};

}  // namespace glassine::profiler
