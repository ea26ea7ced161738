#pragma once

#include <cstdint>
#include <string_view>

namespace glassine {

// The low half of the 64-bit XXH3 hash. Stored files hold these values, so the function never changes.
uint32_t checksum(std::string_view bytes) noexcept;

}  // namespace glassine
