#pragma once

#include <filesystem>

namespace glassine {

// Where compiled kernels are kept: under GLASSINE_CACHE_DIR, XDG_CACHE_HOME or HOME. Empty if none is set.
std::filesystem::path kernel_cache_folder();

}  // namespace glassine
