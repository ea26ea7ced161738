#include "recorder/options.h"

#include <algorithm>
#include <cstdlib>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/text.h"
#include "recorder/format.h"

namespace glassine::recorder {
namespace {

using profiler::Level;

void apply_option(std::string_view key, std::string_view value, Settings& settings) {
  const auto number = [&](int64_t most = INT64_MAX) {
    const std::optional<int64_t> parsed = parse_integer(value);
    if (!parsed || *parsed < 0 || *parsed > most) {
      fail({.op = format::kOptionsVariable,
            .arg = key,
            .got = printable(value),
            .wanted = fmt::format("a whole number from 0 to {}", most)});
    }
    return *parsed;
  };
  profiler::Contents& contents = settings.contents;
  const std::map<std::string_view, int64_t*> numbers{{"first_step", &settings.window.first_step},
                                                     {"last_step", &settings.window.last_step},
                                                     {"begin_ns", &settings.window.begin_ns},
                                                     {"end_ns", &settings.window.end_ns},
                                                     {"storage_limit", &settings.retention.storage_limit},
                                                     {"keep_last_ns", &settings.retention.keep_last_ns}};
  const std::map<std::string_view, bool*> switches{{"record_shapes", &contents.record_shapes},
                                                   {"with_stack", &contents.with_stack},
                                                   {"profile_memory", &contents.profile_memory},
                                                   {"mstx", &contents.markers}};
  // Other keys are for the hook that records other frameworks, or come from a later release.
  if (numbers.contains(key)) *numbers.at(key) = number();
  if (switches.contains(key)) *switches.at(key) = number(1) != 0;
  if (key == "level") contents.level = value == "none" ? Level::none : static_cast<Level>(number(2) + 1);
  if (key == "include_domain") contents.include_domains.emplace_back(value);
  if (key == "exclude_domain") contents.exclude_domains.emplace_back(value);
}

}  // namespace

Feature features_of(const profiler::Contents& contents) {
  Feature features = Feature::steps;
  const auto add = [&](bool wanted, Feature feature) { features = wanted ? features | feature : features; };
  const bool host = contents.host && contents.level != Level::none;
  const bool kernels = contents.kernels && contents.level != Level::none;
  add(host, Feature::host);
  add(kernels, Feature::kernels);
  add(contents.markers, Feature::markers);
  add(host && contents.record_shapes, Feature::shapes);
  add(host && contents.with_stack, Feature::stacks);
  add(contents.profile_memory, Feature::memory);
  add(contents.data_process, Feature::queues);
  add(kernels && contents.level >= Level::level1, Feature::roofline | Feature::hardware_counters);
  add(kernels && contents.l2_cache, Feature::hardware_counters);
  add(contents.level >= Level::level2, Feature::internals);
  return features;
}

bool keeps_domain(const profiler::Contents& contents, std::string_view domain) {
  const auto lists = [&](const std::vector<std::string>& domains) {
    return std::ranges::find(domains, domain) != domains.end();
  };
  return contents.include_domains.empty() ? !lists(contents.exclude_domains)
                                          : lists(contents.include_domains);
}

std::optional<Settings> settings_from_environment() {
  const char* folder = ::secure_getenv(format::kFolderVariable);
  if (folder == nullptr || *folder == '\0') return std::nullopt;
  Settings settings{.folder = folder};
  const char* options = ::secure_getenv(format::kOptionsVariable);
  for (const std::string_view line : split(options != nullptr ? options : "", '\n')) {
    const size_t equals = line.find('=');
    if (equals != std::string_view::npos)
      apply_option(line.substr(0, equals), line.substr(equals + 1), settings);
  }
  return settings;
}

}  // namespace glassine::recorder
