#include "base/cache_folder.h"

#include <cstdlib>
#include <utility>

namespace glassine {

std::filesystem::path kernel_cache_folder() {
  for (const auto& [variable, below] :
       {std::pair{"GLASSINE_CACHE_DIR", "kernels"}, std::pair{"XDG_CACHE_HOME", "glassine/kernels"},
        std::pair{"HOME", ".cache/glassine/kernels"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return std::filesystem::path(value) / below;
  }
  return {};
}

}  // namespace glassine
