#pragma once

#include "profiler/import/json/repair.h"

namespace glassine::profiler::json {

inline constexpr WarningKind kTrailingComma{"trailing_comma", Severity::note,
                                            "Commas with nothing after them were skipped."};

enum class Outcome : uint8_t { whole, incomplete, broken };

// Which quote ends a member's string. Writers do not always escape the quotes inside.
struct Quoting {
  enum Mode : uint8_t {
    strict,  // The first.
    name,    // For an event's name, one that another of the event's keys or its end follows.
    loose,   // For every member, the first that any key or the object's end follows.
  };

  Mode mode = strict;
  int passed_over = 0;  // In the mode `name`, this many such quotes are still text.
};

// Copies one value from `text` to `out`, mending what it can.
class ValueRepair {
 public:
  ValueRepair(std::string_view text, std::string& out, std::vector<Defect>& defects)
      : text_(text), out_(out), defects_(defects) {}

  // On success, `at` is just behind the value. Otherwise nothing has changed.
  Outcome copy(size_t& at, Quoting quoting);
  // Whether the last copy broke at the limit on nesting.
  bool was_too_deep() const { return was_too_deep_; }

 private:
  Outcome value(int depth, bool ends_late);
  Outcome container(int depth);
  Outcome member(int depth);
  Outcome string(bool ends_late);
  Outcome word();

  Outcome find_first_quote(size_t& end) const;
  Outcome find_late_quote(size_t& end) const;
  Outcome may_end_at(size_t quote) const;
  bool has_bad_escape(std::string_view content) const;
  void copy_string(size_t end);

  bool skip_space();
  void note(const WarningKind& kind, size_t offset) { defects_.push_back({&kind, offset}); }

  std::string_view text_;
  std::string& out_;
  std::vector<Defect>& defects_;
  size_t at_ = 0;
  Quoting quoting_;
  bool was_too_deep_ = false;
};

// The first place from `at` on that is no white space.
size_t after_space(std::string_view text, size_t at);

// The key that starts at `at` and is followed by its colon. Empty if there is none, and also if the text ends
// before that is known, which sets `is_cut`.
std::string_view key_at(std::string_view text, size_t at, bool& is_cut);

}  // namespace glassine::profiler::json
