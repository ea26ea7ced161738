// Whatever an importer skips or repairs is named and counted here.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace glassine::profiler {

enum class Severity : uint8_t {
  loss,  // Events are missing or may be, so totals can be too low.
  note,
};

// A constant of the code that raises it.
struct WarningKind {
  std::string_view code;
  Severity severity;
  std::string_view advice;  // Says what happened and what to do about it.
};

struct Warning : WarningKind {
  int64_t count;
  std::string where;  // Of the first case: a file and an offset, say.
};

class Warnings {
 public:
  // Adds to the kind's count; a count of 0 raises nothing.
  void raise(const WarningKind& kind, std::string_view where, int64_t count = 1);

  // Losses come first.
  const std::vector<Warning>& list() const { return list_; }

 private:
  std::vector<Warning> list_;
};

}  // namespace glassine::profiler
