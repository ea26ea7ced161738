#include "profiler/import/json/repair.h"

#include <algorithm>

#include "base/text.h"
#include "profiler/import/json/value_repair.h"

namespace glassine::profiler::json {
namespace {

constexpr size_t kNoPosition = std::string_view::npos;

class EventsRepair {
 public:
  EventsRepair(std::string_view text, bool is_final) : text_(text), is_final_(is_final) {}

  RepairedEvents run() && {
    result_.array.reserve(text_.size() + 128);
    result_.array = "[";
    result_.ending = copy_events();
    if (!result_.offsets.empty()) result_.array.pop_back();
    result_.array += ']';
    return std::move(result_);
  }

 private:
  Ending copy_events() {
    size_t comma = kNoPosition;  // The one since the last event.
    for (size_t& at = result_.consumed; (at = after_space(text_, at)) < text_.size();) {
      const Outcome closing = text_[at] == ']' ? check_closing(at + 1) : Outcome::broken;
      if (closing == Outcome::incomplete) return Ending::incomplete;
      if (text_[at] == ',' || closing == Outcome::whole) {
        if (comma != kNoPosition) result_.defects.push_back({&kTrailingComma, comma});
        comma = at;
        if (text_[at++] == ']') return Ending::closed;
        continue;
      }
      comma = kNoPosition;
      const size_t start = at;
      const Outcome outcome = text_[at] == '{' ? copy_event(at) : Outcome::broken;
      if (outcome == Outcome::whole) {
        result_.array += ',';
        result_.offsets.push_back(start);
        continue;
      }
      const size_t next = outcome == Outcome::broken ? next_element(start) : kNoPosition;
      if (next == kNoPosition) return Ending::incomplete;
      result_.defects.push_back(
          {text_[start] == '{' && values_.was_too_deep() ? &kTooDeep : &kBadEvent, start});
      at = next;
    }
    return Ending::open;
  }

  // What follows a value there: its punctuation or, where that is damaged, the event's next key.
  bool is_within_event(size_t at) const {
    constexpr size_t kMostDamagedBytes = 16;
    if (at < text_.size() && contains(",}]", text_.substr(at, 1))) return true;
    const size_t quote = text_.substr(at, kMostDamagedBytes).find('"');
    bool is_cut = false;
    return quote != kNoPosition && !contains(text_.substr(at, quote), "{") &&
           is_event_key(key_at(text_, at + quote, is_cut));
  }

  bool begins_another_trace(size_t at) const {
    const size_t first = after_space(text_, at + 1);
    return text_[at] == '[' && (first == text_.size() || text_[first] == '{' || text_[first] == ']');
  }

  // After damage, the bracket before `at` can be one inside an event. What follows tells.
  Outcome check_closing(size_t at) const {
    const RepairedMembers members = repair_members(text_.substr(at));
    if (members.ending == Ending::incomplete) return is_final_ ? Outcome::whole : Outcome::incomplete;
    const size_t behind = after_space(text_, at + members.consumed);
    if (members.ending == Ending::closed) return is_within_event(behind) ? Outcome::broken : Outcome::whole;
    if (members.ending == Ending::events || begins_another_trace(after_space(text_, at)))
      return Outcome::whole;
    return next_event(text_, at - 1) != kNoPosition ? Outcome::broken
           : is_final_                              ? Outcome::whole
                                                    : Outcome::incomplete;
  }

  // A quote in a name can make an event seem to end early, so what follows it must fit too.
  bool is_event_end(size_t at) const {
    at = after_space(text_, at);
    if (at < text_.size() && text_[at] == ',') at = after_space(text_, at + 1);
    return at == text_.size() || contains("{],", text_.substr(at, 1));
  }

  Outcome attempt(size_t& at, Quoting quoting) {
    const size_t old_array = result_.array.size(), old_defects = result_.defects.size();
    size_t end = at;
    const Outcome outcome = values_.copy(end, quoting);
    if (outcome != Outcome::whole) return outcome;
    // A file that is cut inside a name such as {"a": "b"} seems to end with an event, but leaves a brace
    // open.
    const std::string_view event = text_.substr(at, end - at);
    const bool is_cut = quoting.mode != Quoting::strict && after_space(text_, end) == text_.size() &&
                        std::ranges::count(event, '{') > std::ranges::count(event, '}');
    if (is_event_end(end) && !is_cut) {
      at = end;
      return Outcome::whole;
    }
    result_.array.resize(old_array);
    result_.defects.resize(old_defects);
    return Outcome::broken;
  }

  Outcome copy_event(size_t& at) {
    constexpr int kMostNameEnds = 8;
    if (const Outcome outcome = attempt(at, {}); outcome != Outcome::broken || values_.was_too_deep())
      return outcome;
    for (int index = 0; index <= kMostNameEnds; ++index) {
      const Outcome outcome =
          attempt(at, index < kMostNameEnds ? Quoting{Quoting::name, index} : Quoting{Quoting::loose});
      if (outcome == Outcome::whole || (outcome == Outcome::incomplete && !is_final_)) return outcome;
    }
    return values_.copy(at, {});  // It may be sound, and the damage behind it.
  }

  // The first object behind `at` that is no member's value and starts as an event does.
  static size_t next_event(std::string_view text, size_t at) {
    while ((at = text.find('{', at + 1)) != kNoPosition) {
      bool is_cut = false;
      const size_t before = text.find_last_not_of(" \t\r\n", at - 1);
      const bool is_element =
          before == kNoPosition || text[before] == ',' || text[before] == '}' || text[before] == '\0';
      if (is_element && is_event_key(key_at(text, after_space(text, at + 1), is_cut))) return at;
    }
    return kNoPosition;
  }

  // Where to go on after damage: at the next event or, in the last text, at the end of the array.
  size_t next_element(size_t at) const {
    const size_t event = next_event(text_, at);
    if (event != kNoPosition || !is_final_) return event;
    while ((at = text_.find(']', at + 1)) != kNoPosition) {
      const size_t before = text_.find_last_not_of(" \t\r\n", at - 1);
      if (text_[before] == '}' || after_space(text_, at + 1) == text_.size()) return at;
    }
    return kNoPosition;
  }

  std::string_view text_;
  bool is_final_;
  RepairedEvents result_;
  ValueRepair values_{text_, result_.array, result_.defects};
};

Outcome copy_member_value(std::string_view text, size_t& at, std::string& out, std::vector<Defect>& defects) {
  ValueRepair values(text, out, defects);
  const Outcome outcome = values.copy(at, {});
  if (values.was_too_deep()) defects.push_back({&kTooDeep, at});
  return outcome == Outcome::broken && !values.was_too_deep() ? values.copy(at, {Quoting::loose}) : outcome;
}

}  // namespace

bool is_event_key(std::string_view key) {
  return is_any_of(key, {"ph", "name", "cat", "pid", "tid", "ts", "dur", "args", "id", "s", "bp"});
}

RepairedEvents repair_events(std::string_view text, bool is_final) {
  return EventsRepair(text, is_final).run();
}

RepairedMembers repair_members(std::string_view text) {
  RepairedMembers result;
  result.object = "{";
  result.ending = Ending::incomplete;
  for (size_t& at = result.consumed; (at = after_space(text, at)) < text.size();) {
    if (text[at] == ',' || text[at] == '}') {
      if (text[at++] == ',') continue;
      result.ending = Ending::closed;
      break;
    }
    std::string key, value;
    size_t next = at;
    Outcome outcome =
        text[at] == '"' ? ValueRepair(text, key, result.defects).copy(next, {}) : Outcome::broken;
    if (outcome == Outcome::whole) {
      const size_t colon = after_space(text, next);
      if (colon == text.size()) break;
      if (text[colon] != ':') outcome = Outcome::broken;
      next = after_space(text, colon + 1);
      if (outcome == Outcome::whole && next == text.size()) break;
    }
    if (outcome == Outcome::whole && key == R"("traceEvents")" && text[next] == '[') {
      at = next + 1;
      result.ending = Ending::events;
      break;
    }
    if (outcome == Outcome::whole && text[next] == ',') value = "null";
    if (outcome == Outcome::whole && value.empty())
      outcome = copy_member_value(text, next, value, result.defects);
    if (outcome == Outcome::broken) result.ending = Ending::broken;
    if (outcome != Outcome::whole) break;
    result.object.append(result.object.size() > 1 ? "," : "").append(key).append(":").append(value);
    at = next;
  }
  result.object += '}';
  return result;
}

RepairedValue repair_value(std::string_view text) {
  RepairedValue result;
  const Outcome outcome = copy_member_value(text, result.consumed, result.value, result.defects);
  result.ending = outcome == Outcome::whole        ? Ending::closed
                  : outcome == Outcome::incomplete ? Ending::incomplete
                                                   : Ending::broken;
  return result;
}

}  // namespace glassine::profiler::json
