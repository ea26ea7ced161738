// The importer of the recorder's own files.
#pragma once

#include "profiler/import/importers.h"

namespace glassine::profiler {

std::optional<Identity> sniff_capture(const Head& head);
// The files of one rank's processes. Throws only if none can be used.
void read_captures(Paths paths, Reading& reading);

}  // namespace glassine::profiler
