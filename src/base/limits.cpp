#include "base/limits.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/text.h"

namespace glassine {
namespace {

constexpr const char* kVariable = "GLASSINE_LIMITS";
constexpr int64_t kMebibyte = 1 << 20;

struct Rule {
  std::string_view name;
  int64_t usual, most;
  bool is_size = false;

  std::string text_of(int64_t value) const {
    return is_size ? fmt::format("{}MB", value / kMebibyte) : std::to_string(value);
  }
};

// In the order of `Limit`. simdjson takes 1,024 levels and 4 GiB, and sets of axes are 32 bits wide.
constexpr std::array kRules{
    Rule{"nesting", 200, 1000},
    Rule{"text", 64 * kMebibyte, 1024 * kMebibyte, true},
    Rule{"document", 1024 * kMebibyte, 3072 * kMebibyte, true},
    Rule{"expansion", 500, 1'000'000'000},
    Rule{"ranks", 65'536, 1'000'000'000},
    Rule{"axes", 16, 24},
};
using Values = std::array<int64_t, kRules.size()>;

// 0 if the text is none.
int64_t parse_value(const Rule& rule, std::string_view text) {
  if (!rule.is_size) return parse_integer(text).value_or(0);
  const std::string lower = lower_case(text);
  const int64_t unit = lower.ends_with("mb") ? kMebibyte : lower.ends_with("gb") ? 1024 * kMebibyte : 0;
  if (unit == 0) return 0;
  const int64_t count = parse_integer(trim(text.substr(0, text.size() - 2))).value_or(0);
  return std::clamp<int64_t>(count, 0, INT32_MAX) * unit;
}

void assign(Values& values, std::string_view assignments, std::string_view origin) {
  for (const std::string_view assignment : split(assignments, ',')) {
    if (trim(assignment).empty()) continue;
    const size_t equals = assignment.find('=');
    const auto rule = std::ranges::find(kRules, trim(assignment.substr(0, equals)), &Rule::name);
    if (equals == std::string_view::npos || rule == kRules.end()) {
      std::string names;
      for (const Rule& known : kRules) names.append(names.empty() ? "" : ", ").append(known.name);
      fail(ErrorKind::value, fmt::format("{}: got '{}', wanted NAME=VALUE with one of {}", origin,
                                         shorten(assignment, 60), names));
    }
    const int64_t value = parse_value(*rule, trim(assignment.substr(equals + 1)));
    if (value < 1 || value > rule->most) {
      fail(ErrorKind::value,
           fmt::format("{}: got '{}', wanted a value from {} to {}", origin, shorten(assignment, 60),
                       rule->is_size ? "1MB" : "1", rule->text_of(rule->most)));
    }
    values[rule - kRules.begin()] = value;
  }
}

// It overrides the variable, which would then be no remedy.
constinit std::string_view flag_in_use;

Values& current() {
  static Values values = [] {
    Values first{};
    std::ranges::transform(kRules, first.begin(), &Rule::usual);
    if (const char* text = std::getenv(kVariable)) assign(first, text, kVariable);
    return first;
  }();
  return values;
}

}  // namespace

int64_t limit(Limit which) { return current()[static_cast<size_t>(which)]; }

void set_limits(std::string_view assignments, std::string_view origin) {
  assign(current(), assignments, origin);
  if (!assignments.empty()) flag_in_use = origin;
}

std::string describe_limit(Limit which) {
  const Rule& rule = kRules[static_cast<size_t>(which)];
  const int64_t value = limit(which);
  if (value == rule.most) return fmt::format("the limit of {}, which is the highest", rule.text_of(value));
  return fmt::format("the limit of {}; raise it with {}{}{}={}", rule.text_of(value),
                     flag_in_use.empty() ? kVariable : flag_in_use, flag_in_use.empty() ? '=' : ' ',
                     rule.name, rule.text_of(std::min(4 * value, rule.most)));
}

void check_expansion(std::string_view path, uint64_t packed_bytes, uint64_t unpacked_bytes) {
  // A small file may well be all zeros.
  constexpr uint64_t kHarmlessBytes = 128 * kMebibyte;
  if (unpacked_bytes <= kHarmlessBytes || unpacked_bytes / limit(Limit::expansion) <= packed_bytes) return;
  fail(ErrorKind::value,
       fmt::format("'{}' unpacks to more times its size than {}", path, describe_limit(Limit::expansion)));
}

}  // namespace glassine
