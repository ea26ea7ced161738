#include "base/checksum.h"

// Compiled in, so that the recorder brings no further shared library into the profiled job.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace glassine {

uint32_t checksum(std::string_view bytes) noexcept {
  return static_cast<uint32_t>(XXH3_64bits(bytes.data(), bytes.size()));
}

}  // namespace glassine
