// File operations that leave nothing half done.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace glassine {

std::string read_file(const std::filesystem::path& path);

// Writes a uniquely named neighbour and renames it, so that readers see the old file or the new one.
void write_file_atomically(const std::filesystem::path& path, std::string_view content);

// Makes the folder and its missing parents with mode 0750.
void make_folders(const std::filesystem::path& path);

}  // namespace glassine
