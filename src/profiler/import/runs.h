// From a path that a user gave to a trace.
#pragma once

#include <string>
#include <vector>

#include "profiler/import/importers.h"

namespace glassine::profiler {

// The files of one recording: one for each of its processes, oldest first.
struct Run {
  std::string path;  // What to call it, and what to pass to choose it.
  std::vector<Source> sources;
};

// The runs in the file `path`, or up to ten levels below the folder `path`, newest first.
// Throws if `path` cannot be read.
std::vector<Run> find_runs(const std::string& path, Warnings& warnings);

// The newest run, with a warning that names the others. Throws, saying what `path` is, if there is none.
Run newest_run(const std::string& path, Warnings& warnings);

// Throws only if none of the run's files can be used.
Trace load(const Run& run, Warnings& warnings);

}  // namespace glassine::profiler
