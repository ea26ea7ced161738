// The importer of the recorder's own files.
#pragma once

#include "profiler/import/importers.h"

namespace glassine::profiler {

std::optional<Identity> sniff_capture(std::string_view head);
void read_capture(const std::string& path, Trace& trace, Warnings& warnings);

}  // namespace glassine::profiler
