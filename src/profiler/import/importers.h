// The formats that can be read. To add one, write its two functions and list it in importers.cpp.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "profiler/import/reading.h"

namespace glassine::profiler {

// The start of a file's content.
struct Head {
  static constexpr size_t kBytes = size_t{64} << 10;

  std::string path, text, compression;
  bool is_damaged = false;                                 // Its compression is.
  mutable std::optional<std::vector<std::string>> tables;  // Of a database, once a sniffer has opened it.
};

// How a file joins others in a rank's recording.
enum class Family : uint8_t {
  single,   // It stands alone, unless its name or folder is a vendor's.
  capture,  // With the captures in its folder.
  xla,      // With the other form of the same capture.
  vendor,   // With the files of its Ascend or MindSpore folder.
  cluster,  // With the cluster tables in its folder, for ranks that have no folder of their own.
};

// What the start of a file tells about it.
struct Identity {
  Family family = Family::single;
  std::optional<int32_t> rank, world_size;
  std::vector<int32_t> parts;  // The ranks of a file that holds several.
  int64_t started_ns = kUnknown;
  std::string process;      // Tells a capture's host and process from others.
  bool is_derived = false;  // We wrote it from another trace.
};

// What a recording's files can tell. Each is taken from the best source that has it.
enum Content : uint16_t {
  kTimeline = 1 << 0,
  kKernels = 1 << 1,
  kKernelDetails = 1 << 2,
  kApiCalls = 1 << 3,
  kOperators = 1 << 4,
  kSteps = 1 << 5,
  kStepTimes = 1 << 6,
  kBlocks = 1 << 7,
  kMemorySamples = 1 << 8,
  kDataLoading = 1 << 9,
  kCollectives = 1 << 10,
  kLinks = 1 << 11,
};

struct Importer {
  // Judges by content, never by name.
  std::optional<Identity> (*sniff)(const Head& head);
  // Adds the events of files that belong together, in any order. Throws if they are unusable.
  void (*read)(Paths paths, Reading& reading);
  // It is passed over if the importers before it gave all of this.
  uint16_t content;
};

struct Source {
  std::string path;
  const Importer* importer;  // A lower address is a better source.
  Identity identity;
};

Head read_head(const std::string& path);

// Null for a file of no known format.
std::optional<Source> identify(const Head& head);

// Says what a file of no known format seems to be, and what to do if that is known.
std::string describe_content(const Head& head);

}  // namespace glassine::profiler
