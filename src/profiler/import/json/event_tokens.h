// An event's members as text, and what they mean.
#pragma once

#include "profiler/import/json/event_parser.h"
#include "profiler/trace/field_keys.h"

namespace glassine::profiler::json {

// What is read besides the fields: these arguments, and the members of the event itself.
enum class Extra : uint8_t {
  correlation,
  sequence,
  forward_thread,
  address,
  allocated,
  reserved,
  device_type,
  device
};

enum class Member : uint8_t {
  phase,
  name,
  category,
  pid,
  tid,
  start,
  duration,
  id,
  local_id,
  binding,
  role,
  kind
};

// A string without its quotes, or a number. What is absent or null has no data.
using Token = std::string_view;

struct EventTokens {
  static constexpr size_t slot(Field field) { return static_cast<size_t>(field); }
  static constexpr size_t slot(Extra extra) { return kKeyedFieldCount + static_cast<size_t>(extra); }
  static constexpr size_t slot(Member member) {
    return slot(Extra::device) + 1 + static_cast<size_t>(member);
  }

  void set(int index, Token token) {
    slots[index] = token;
    present |= uint64_t{1} << index;
  }

  template <class Name>
  Token operator[](Name name) const {
    return (present >> slot(name) & 1) != 0 ? slots[slot(name)] : Token();
  }

  uint64_t present = 0;  // Spares clearing the slots for each event.
  std::array<Token, 64> slots;
  const char* arguments_start = nullptr;

  // These are filled only when everything is read.
  std::string pattern;
  std::vector<int64_t> integers;
  std::vector<std::pair<Token, Token>> scalars;
};
static_assert(EventTokens::slot(Member::kind) < 64);

// `end` is that of the text in which the event stands.
void add_event(const EventTokens& tokens, size_t offset, const char* end, bool reads_everything, Pools& pools,
               Batch& batch);

}  // namespace glassine::profiler::json
