// The formats that can be read. To add one, write its two functions and list it in importers.cpp.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "profiler/trace/trace.h"
#include "profiler/trace/warnings.h"

namespace glassine::profiler {

// What the start of a file tells about it.
struct Identity {
  int64_t started_ns = 0;
};

struct Importer {
  // Judges by the first `kSniffedBytes` of a file, or fewer if it is shorter, and never by its name.
  std::optional<Identity> (*sniff)(std::string_view head);
  // Adds the file's events to the trace, in any order. Throws, having added none, if the file is unusable.
  void (*read)(const std::string& path, Trace& trace, Warnings& warnings);
};

constexpr size_t kSniffedBytes = 4096;

struct Source {
  std::string path;
  const Importer* importer;
  Identity identity;
};

// Null for a file of no known format. Throws if it cannot be read.
std::optional<Source> identify(const std::string& path);

}  // namespace glassine::profiler
