#include "base/run_names.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"

namespace glassine {

std::string time_stamp(time_t seconds) {
  tm local{};
  ::localtime_r(&seconds, &local);
  return fmt::format("{:04}{:02}{:02}{:02}{:02}{:02}", local.tm_year + 1900, local.tm_mon + 1, local.tm_mday,
                     local.tm_hour, local.tm_min, local.tm_sec);
}

std::string new_run_name() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return fmt::format("PROF_000001_{}{:03}_{}", time_stamp(now.tv_sec), now.tv_nsec / 1'000'000,
                     random_letters(16));
}

std::optional<RecordingName> parse_recording_name(std::string_view name) {
  const std::vector<std::string_view> words = split(name.substr(0, name.find('.')), '_');
  if (words.size() < 3 || words.size() % 2 == 0 || !parse_integer(words[1]) || words[2].size() != 8)
    return std::nullopt;
  RecordingName parsed{std::string(words[0])};
  for (size_t index = 3; index < words.size(); index += 2) {
    const int64_t number = parse_integer(words[index + 1]).value_or(-1);
    if (number < 0 || number > INT32_MAX || !is_any_of(words[index], {"rank", "device"})) return std::nullopt;
    (words[index] == "rank" ? parsed.rank : parsed.device) = static_cast<int32_t>(number);
  }
  return parsed;
}

}  // namespace glassine
