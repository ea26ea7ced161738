// Groups files into recordings: what one profiler wrote of one rank between a start and a stop.
#pragma once

#include "profiler/import/importers.h"

namespace glassine::profiler {

struct Recording {
  std::string path;  // Its file or folder.
  Family family = Family::single;
  std::vector<Source> sources;  // Best first. Those of one importer are parts of one whole.
  std::optional<int32_t> rank, world_size, part;
  int32_t device = 0;
  std::string folder;  // The one that holds it.
  bool is_derived = false;
  std::string settings_file, metadata_file;
  std::shared_ptr<SharedDocuments> documents;
};

std::vector<Recording> group_recordings(std::vector<Source> sources);

// The folders around one that holds our captures. Each is empty if there is none.
struct CaptureFolders {
  std::string run;   // PROF_*.
  std::string rank;  // *_ascend_ms, which the profiler's API makes around it.

  const std::string& outermost() const { return rank.empty() ? run : rank; }
};
CaptureFolders capture_folders(const std::string& folder);

// The size of their files, some of which may not need reading.
int64_t file_bytes(std::span<const Recording> recordings);

}  // namespace glassine::profiler
