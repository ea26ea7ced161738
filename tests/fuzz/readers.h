// What the fuzzers drive. Each reads the file as a user's command would, and may throw only an `Error`.
#pragma once

#include <filesystem>
#include <string>

namespace glassine::fuzz {

void read_trace(const std::filesystem::path& file);
void read_checkpoint(const std::filesystem::path& file);
void read_graph(const std::filesystem::path& file);
void read_images(const std::filesystem::path& file);

// Makes the checksums of a capture's chunks right, so that the reader looks inside.
void seal_capture(std::string& bytes);

}  // namespace glassine::fuzz
