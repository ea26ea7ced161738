#include "profiler/import/json/value_repair.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/limits.h"
#include "base/text.h"

namespace glassine::profiler::json {
namespace {

constexpr WarningKind kStrayQuote{"stray_quote", Severity::note,
                                  "Names hold unescaped quotes, read as text."};
constexpr WarningKind kControlCharacter{"control_character", Severity::note,
                                        "Names hold raw line breaks or control bytes, read as text."};
constexpr WarningKind kInvalidText{"invalid_text", Severity::note,
                                   "Names hold bytes that are not UTF-8, shown as a replacement character."};
constexpr WarningKind kBadEscape{"bad_escape", Severity::note,
                                 "Names hold unescaped backslashes, as Windows paths do, read as text."};
constexpr WarningKind kMissingValue{"missing_value", Severity::note, "Keys have no value, read as null."};
constexpr WarningKind kNotANumber{"not_a_number", Severity::note,
                                  "Values such as N/A, inf and nan were read as null."};
constexpr WarningKind kBareWord{"bare_word", Severity::note, "Words without quotes were read as text."};

constexpr size_t kLongestLateString = size_t{64} << 10;
constexpr size_t kLongestKey = 128, kLongestWord = 1024;

// The code unit of the escape "\uXXXX" that `text` starts with, or -1.
int code_unit(std::string_view text) {
  unsigned unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return -1;
  return std::from_chars(&text[2], text.data() + 6, unit, 16).ptr == text.data() + 6 ? static_cast<int>(unit)
                                                                                     : -1;
}

bool is_high_surrogate(int unit) { return unit >= 0xD800 && unit < 0xDC00; }
bool is_low_surrogate(int unit) { return unit >= 0xDC00 && unit < 0xE000; }

bool is_surrogate(int unit) { return is_high_surrogate(unit) || is_low_surrogate(unit); }

// The length of the valid escape that `text` starts with, or 0.
size_t escape_length(std::string_view text) {
  if (text.size() >= 2 && contains("\"\\/bfnrt", text.substr(1, 1))) return 2;
  const int unit = code_unit(text);
  if (unit < 0) return 0;
  return is_high_surrogate(unit) && is_low_surrogate(code_unit(text.substr(6))) ? 12 : 6;
}

bool is_plain(char c) { return static_cast<signed char>(c) >= 0x20 && c != '"' && c != '\\'; }

}  // namespace

bool has_sound_escapes(std::string_view text) {
  for (size_t at = text.find('\\'); at != std::string_view::npos;) {
    const size_t length = escape_length(text.substr(at));
    if (length == 0 || (length == 6 && is_surrogate(code_unit(text.substr(at))))) return false;
    at = text.find('\\', at + length);
  }
  return true;
}

size_t after_space(std::string_view text, size_t at) {
  while (at < text.size() && is_space(text[at])) ++at;
  return at;
}

std::string_view key_at(std::string_view text, size_t at, bool& is_cut) {
  if (at < text.size() && text[at] != '"') return {};
  const size_t length =
      at < text.size() ? text.substr(at + 1, kLongestKey).find('"') : std::string_view::npos;
  if (length == std::string_view::npos) {
    is_cut = at + 1 + kLongestKey > text.size();
    return {};
  }
  const size_t colon = after_space(text, at + length + 2);
  is_cut = colon == text.size();
  return !is_cut && text[colon] == ':' ? text.substr(at + 1, length) : std::string_view();
}

Outcome ValueRepair::copy(size_t& at, Quoting quoting) {
  const size_t old_out = out_.size(), old_defects = defects_.size();
  at_ = at;
  quoting_ = quoting;
  was_too_deep_ = false;
  const Outcome outcome = value(0, false);
  if (outcome == Outcome::whole) {
    at = at_;
  } else {
    out_.resize(old_out);
    defects_.resize(old_defects);
  }
  return outcome;
}

bool ValueRepair::skip_space() { return (at_ = after_space(text_, at_)) < text_.size(); }

Outcome ValueRepair::value(int depth, bool ends_late) {
  if (!skip_space()) return Outcome::incomplete;
  if (text_[at_] == '"') return string(ends_late);
  if (text_[at_] != '{' && text_[at_] != '[') return word();
  was_too_deep_ = depth >= limit(Limit::nesting);
  return was_too_deep_ ? Outcome::broken : container(depth + 1);
}

Outcome ValueRepair::container(int depth) {
  const char closer = text_[at_] == '{' ? '}' : ']';
  out_ += text_[at_++];
  size_t comma = 0;  // The one since the last element, if any.
  for (bool is_first = true; skip_space();) {
    const char next = text_[at_];
    if (next == closer) {
      if (comma != 0) note(kTrailingComma, comma);
      out_ += text_[at_++];
      return Outcome::whole;
    }
    if (next == ',') {
      if (comma != 0 || is_first) note(kTrailingComma, at_);
      comma = is_first ? 0 : at_;
      ++at_;
      continue;
    }
    if (!is_first && comma == 0) return Outcome::broken;
    if (!is_first) out_ += ',';
    if (const Outcome outcome = closer == '}' ? member(depth) : value(depth, false);
        outcome != Outcome::whole)
      return outcome;
    is_first = false;
    comma = 0;
  }
  return Outcome::incomplete;
}

Outcome ValueRepair::member(int depth) {
  if (text_[at_] != '"') return Outcome::broken;
  const bool is_name = depth == 1 && text_.substr(at_).starts_with(R"("name")");
  if (const Outcome outcome = string(false); outcome != Outcome::whole) return outcome;
  if (!skip_space()) return Outcome::incomplete;
  if (text_[at_] != ':') return Outcome::broken;
  out_ += text_[at_++];
  if (!skip_space()) return Outcome::incomplete;
  if (text_[at_] != ',' && text_[at_] != '}')
    return value(depth, quoting_.mode == Quoting::loose || (quoting_.mode == Quoting::name && is_name));
  note(kMissingValue, at_);
  out_ += "null";
  return Outcome::whole;
}

Outcome ValueRepair::string(bool ends_late) {
  size_t end = 0;
  const Outcome outcome = ends_late ? find_late_quote(end) : find_first_quote(end);
  if (outcome == Outcome::whole) copy_string(end);
  return outcome;
}

Outcome ValueRepair::find_first_quote(size_t& end) const {
  for (end = at_ + 1; end < text_.size(); end += text_[end] == '\\' ? 2 : 1) {
    if (text_[end] == '"') return Outcome::whole;
  }
  return Outcome::incomplete;
}

Outcome ValueRepair::may_end_at(size_t quote) const {
  const size_t next = after_space(text_, quote + 1);
  if (next == text_.size()) return Outcome::incomplete;
  const size_t behind = after_space(text_, next + 1);
  if (text_[next] == '}') {
    const bool fits =
        quoting_.mode == Quoting::name || behind == text_.size() || contains(",}]", text_.substr(behind, 1));
    return fits ? Outcome::whole : Outcome::broken;
  }
  bool is_cut = false;
  const std::string_view key = text_[next] == ',' ? key_at(text_, behind, is_cut) : "";
  if (is_cut) return Outcome::incomplete;
  return (quoting_.mode == Quoting::name ? is_event_key(key) : !key.empty()) ? Outcome::whole
                                                                             : Outcome::broken;
}

Outcome ValueRepair::find_late_quote(size_t& end) const {
  const std::string_view window = text_.substr(0, at_ + kLongestLateString);
  const size_t first_open = window.find('{', at_), first_close = window.find('}', at_);
  int passed_over = 0;
  for (end = window.find('"', at_ + 1); end != std::string_view::npos; end = window.find('"', end + 1)) {
    const Outcome outcome = may_end_at(end);
    if (outcome == Outcome::incomplete ||
        (outcome == Outcome::whole && passed_over++ == quoting_.passed_over))
      return outcome;
    // Only a name that holds a dictionary seems to end where it does not.
    if (outcome == Outcome::whole && end < first_open) return Outcome::broken;
    // No string reaches over the end of its event into the next.
    bool is_cut = false;
    const std::string_view key = end > first_close ? key_at(text_, end, is_cut) : "";
    if (is_cut) return Outcome::incomplete;
    if (key == "ph" || (is_event_key(key) && trim(text_.substr(at_, end - at_)).ends_with('{')))
      return Outcome::broken;
  }
  return at_ + kLongestLateString > text_.size() ? Outcome::incomplete : Outcome::broken;
}

bool ValueRepair::has_bad_escape(std::string_view content) const {
  for (size_t at = content.find('\\'); at != std::string_view::npos;) {
    const size_t length = escape_length(content.substr(at));
    if (length == 0) return true;
    at = content.find('\\', at + length);
  }
  return false;
}

void ValueRepair::copy_string(size_t end) {
  const size_t start = at_;
  std::string_view rest = text_.substr(start + 1, end - start - 1);
  // One bad escape shows that the writer escaped nothing, so the "\n" of "torch\nn\modules" is text too.
  const bool keeps_backslashes = has_bad_escape(rest);
  if (keeps_backslashes) note(kBadEscape, start);
  bool has_quote = false, has_control = false, has_invalid = false;
  out_ += '"';
  while (!rest.empty()) {
    size_t length = std::ranges::find_if_not(rest, is_plain) - rest.begin();
    std::string replacement;
    if (length > 0) {
      out_ += rest.substr(0, length);
      rest.remove_prefix(length);
      continue;
    }
    if (rest[0] == '\\' && keeps_backslashes && !rest.starts_with("\\\\")) {
      length = 1;
      replacement = "\\\\";
    } else if (rest[0] == '\\') {
      length = escape_length(rest);
      if (length == 6 && is_surrogate(code_unit(rest))) {
        replacement = "\\ufffd";
        has_invalid = true;
      }
    } else {
      const auto [code, bytes] = first_character(rest);
      length = bytes;
      const bool is_invalid = code == kReplacementCharacter && bytes == 1;
      if (code < 0x80 || is_invalid) replacement = fmt::format("\\u{:04x}", static_cast<uint32_t>(code));
      (code == '"' ? has_quote : code < 0x20 ? has_control : has_invalid) |= !replacement.empty();
    }
    out_ += replacement.empty() ? rest.substr(0, length) : replacement;
    rest.remove_prefix(length);
  }
  out_ += '"';
  if (has_quote) note(kStrayQuote, start);
  if (has_control) note(kControlCharacter, start);
  if (has_invalid) note(kInvalidText, start);
  at_ = end + 1;
}

Outcome ValueRepair::word() {
  const size_t end = text_.substr(0, at_ + kLongestWord).find_first_of(",}]\n", at_);
  const std::string_view token = trim(text_.substr(at_, std::min(end - at_, kLongestWord)));
  const auto is_foreign = [](char c) { return !is_plain(c) || c == '{' || c == '[' || c == ':'; };
  if (token.empty() || std::ranges::any_of(token, is_foreign)) return Outcome::broken;
  if (end == std::string_view::npos)
    return at_ + kLongestWord > text_.size() ? Outcome::incomplete : Outcome::broken;

  if (number_length(std::string(token).append(8, ' ').c_str()) == token.size() ||
      is_any_of(token, {"true", "false", "null"})) {
    out_ += token;
  } else if (is_any_of(lower_case(token.substr(token[0] == '-' ? 1 : 0)),
                       {"n/a", "inf", "infinity", "nan"})) {
    note(kNotANumber, at_);
    out_ += "null";
  } else {
    note(kBareWord, at_);
    out_.append(1, '"').append(token).append(1, '"');
  }
  at_ = end;
  return Outcome::whole;
}

}  // namespace glassine::profiler::json
