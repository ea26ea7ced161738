// Reads a file of trace events in chunks, parses those in parallel, and hands them on in order.
#pragma once

#include "base/limits.h"
#include "profiler/import/json/document.h"
#include "profiler/import/json/event_parser.h"
#include "profiler/import/reading.h"

namespace glassine::profiler::json {

// The most text that is held while waiting for an event, or the members around the events, to end.
inline size_t largest_event() { return limit(Limit::text); }

// Takes one parser's batches. Only one sink is called at a time.
class BatchSink {
 public:
  virtual ~BatchSink() = default;
  // `offset` is that of the batch's chunk in the file.
  virtual void add(const Batch& batch, uint64_t offset) = 0;
};

// Makes a sink for the ids of these pools.
using SinkFactory = std::function<std::unique_ptr<BatchSink>(const Pools&)>;

// Returns the members of the object around the events. Throws if the file ends before its events begin.
Value stream_events(const std::string& path, const LoadOptions& options, Warnings& warnings,
                    const SinkFactory& make_sink);

// Whether the text starts with an event that stands in no array: JSON Lines.
bool starts_with_event(std::string_view text);

}  // namespace glassine::profiler::json
