#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "profiler/trace/flat_vector.h"
#include "profiler/trace/strings.h"

namespace glassine::profiler {

enum class ArgumentsId : uint64_t { none = 0 };

// Each span's arguments as its file gave them: a JSON object. Objects differ mostly in a few integers, so
// each is a shared pattern and those integers, a tenth of its text.
class Arguments {
 public:
  // Stands for an integer in a pattern. Valid JSON cannot hold it.
  static constexpr char kHole = '\x01';

  Arguments() { bytes_.push_back(0); }

  StringId intern_pattern(std::string_view pattern) { return patterns_.intern(pattern); }
  ArgumentsId add(StringId pattern, std::span<const int64_t> integers);

  // An object with the members of both.
  ArgumentsId joined(ArgumentsId first, ArgumentsId second);

  // Appends the object to `text`, or nothing for `none`.
  void append_to(std::string& text, ArgumentsId id) const;

  // The integer under `key`, if the object has one.
  std::optional<int64_t> integer(ArgumentsId id, std::string_view key) const;

 private:
  void add_varint(uint64_t value);

  Strings patterns_;
  FlatVector<char> bytes_;
};

}  // namespace glassine::profiler
