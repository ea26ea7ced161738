// The limits on input. They are set above what users bring, and keep a hostile file from costing much.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace glassine {

enum class Limit : uint8_t {
  nesting,    // Levels of JSON.
  text,       // Bytes of one event or row, and so of a string.
  document,   // Bytes of a JSON table, which is read whole.
  expansion,  // How many times its own size a compressed file may hold.
  ranks,
  axes,  // Of a tensor.
};

// The first call reads GLASSINE_LIMITS, and throws if that is not a list of assignments.
int64_t limit(Limit which);

// Applies "ranks=100000,text=256MB". Call it before other threads ask. `origin` names the flag
// in messages, and must last.
void set_limits(std::string_view assignments, std::string_view origin);

// "the limit of 200; raise it with GLASSINE_LIMITS=nesting=400", for an error.
std::string describe_limit(Limit which);

// Throws if so few bytes of the file `path` have no right to unpack to so many.
void check_expansion(std::string_view path, uint64_t packed_bytes, uint64_t unpacked_bytes);

}  // namespace glassine
