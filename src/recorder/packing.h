// Slots in about a third of their size, as docs/capture-format.md describes them. Fresh pages of a file are
// the dearest part of recording, so packing a ring takes less time than it saves.
#pragma once

#include <bit>
#include <span>

#include "recorder/format.h"

namespace glassine::recorder::format {
namespace packing {

// Each `wide` is stored as its distance from the last of its kind: events, or arguments with one key.
using Bases = std::array<uint64_t, 16>;
inline size_t kind_of(const Slot& slot) {
  return slot.site == kArgumentSite ? slot.narrow % Bases().size() : 0;
}

inline uint64_t lowest_byte_first(uint64_t value) {
  return std::endian::native == std::endian::little ? value : __builtin_bswap64(value);
}

inline uint32_t extra_bytes(uint32_t value) { return (value > 0xFF) + (value > 0xFFFF) + (value > 0xFFFFFF); }

// Writes all eight bytes, since that takes no branch.
inline char* put(char* out, uint64_t value, uint32_t extra) {
  value = lowest_byte_first(value);
  std::memcpy(out, &value, sizeof value);
  return out + 1 + extra;
}

}  // namespace packing

constexpr size_t room_to_pack(size_t slots) { return slots * (1 + sizeof(Slot)) + sizeof(uint64_t); }

// Returns the end of what it wrote.
inline char* pack(std::span<const Slot> slots, char* out) {
  using namespace packing;
  Bases bases{};
  for (const Slot slot : slots) {
    uint64_t& base = bases[kind_of(slot)];
    const auto distance = static_cast<int64_t>(slot.wide - base);
    base = slot.wide;
    const uint64_t wide = static_cast<uint64_t>(distance) << 1 ^ static_cast<uint64_t>(distance >> 63);
    const auto wide_extra = static_cast<uint32_t>(63 - std::countl_zero(wide | 1)) / 8;
    const uint32_t site_extra = extra_bytes(slot.site), narrow_extra = extra_bytes(slot.narrow);
    *out = static_cast<char>(wide_extra | site_extra << 3 | narrow_extra << 5);
    out = put(put(put(out + 1, wide, wide_extra), slot.site, site_extra), slot.narrow, narrow_extra);
  }
  return out;
}

// Appends up to `count` slots to `out`: fewer if the bytes end before them.
inline void unpack(std::string_view bytes, size_t count, std::string& out) {
  using namespace packing;
  Bases bases{};
  const auto take = [&](size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; ++i) value |= uint64_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
    bytes.remove_prefix(size);
    return value;
  };
  out.reserve(out.size() + std::min(count, bytes.size() / 4) * sizeof(Slot));
  for (; count > 0 && !bytes.empty(); --count) {
    const uint64_t sizes = take(1);
    const size_t wide_size = 1 + sizes % 8, site_size = 1 + sizes / 8 % 4, narrow_size = 1 + sizes / 32 % 4;
    if (bytes.size() < wide_size + site_size + narrow_size) return;
    Slot slot{take(wide_size), static_cast<uint32_t>(take(site_size)),
              static_cast<uint32_t>(take(narrow_size))};
    uint64_t& base = bases[kind_of(slot)];
    slot.wide = base += slot.wide >> 1 ^ (0 - (slot.wide & 1));
    out += bytes_of(slot);
  }
}

}  // namespace glassine::recorder::format
