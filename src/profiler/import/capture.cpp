#include "profiler/import/capture.h"

#include <deque>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/text.h"
#include "profiler/import/capture_events.h"
#include "profiler/import/capture_settings.h"
#include "profiler/import/input.h"
#include "profiler/import/search.h"

namespace glassine::profiler {
namespace {

namespace format = recorder::format;

constexpr WarningKind kOtherSteps{"steps_of_other_processes", Severity::note,
                                  "Several processes marked steps, and those of the one with the most are "
                                  "used; for another, pass its file."};

std::string process_of(const CaptureSettings& settings) {
  return fmt::format("{}@{}", text_setting(settings, "pid"), text_setting(settings, "host"));
}

void read_capture_file(CaptureFile& file, Reading& reading) {
  Input input(file.path);
  while (input.append_to(file.bytes, std::max<size_t>(file.bytes.size() / 4, 1 << 20)))
    reading.options.advance(0);
  file.chunks = split_capture(file.bytes, file.path, reading.warnings);
  file.segment = id_setting(file.chunks.settings, format::setting::kSegment).value_or(0);
  reading.options.advance(static_cast<int64_t>(input.state().file_bytes));
}

using Series = std::vector<const CaptureFile*>;

// Of two copies of a segment, the longer is taken.
std::vector<Series> group_series(const std::deque<CaptureFile>& files) {
  std::vector<Series> all;
  std::map<std::pair<std::string, std::string_view>, size_t> named;
  for (const CaptureFile& file : files) {
    const std::string_view name = text_setting(file.chunks.settings, format::setting::kSeries);
    const size_t index =
        name.empty() ? all.size()
                     : named.try_emplace({process_of(file.chunks.settings), name}, all.size()).first->second;
    (index == all.size() ? all.emplace_back() : all[index]).push_back(&file);
  }
  for (Series& series : all) {
    std::ranges::sort(series, {}, [](const CaptureFile* file) {
      return std::tuple(file->segment, -std::ssize(file->bytes), std::string_view(file->path));
    });
    series.erase(std::ranges::unique(series, {}, &CaptureFile::segment).begin(), series.end());
  }
  return all;
}

// A process's later recordings go on with its steps.
class StepChoice {
 public:
  void add(const std::vector<Step>& steps, const CaptureFile& file) {
    if (steps.empty()) return;
    const std::string process = process_of(file.chunks.settings);
    auto earlier = std::ranges::find_if(lists_, [&](const List& list) {
      return list.process == process && list.steps.back().number < steps.front().number;
    });
    if (earlier == lists_.end()) earlier = lists_.insert(lists_.end(), {process, file.path});
    earlier->steps.insert(earlier->steps.end(), steps.begin(), steps.end());
  }

  void give_longest(Reading& reading) const {
    if (lists_.empty()) return;
    const List& longest =
        *std::ranges::max_element(lists_, {}, [](const List& list) { return list.steps.size(); });
    reading.trace.steps.insert(reading.trace.steps.end(), longest.steps.begin(), longest.steps.end());
    for (const List& list : lists_) reading.warnings.raise(kOtherSteps, list.path, &list == &longest ? 0 : 1);
  }

 private:
  struct List {
    std::string process, path;
    std::vector<Step> steps;
  };

  std::vector<List> lists_;
};

}  // namespace

std::optional<Identity> sniff_capture(const Head& head) {
  if (!head.text.starts_with(format::bytes_of(format::kMagic))) return std::nullopt;
  const CaptureSettings settings = opening_settings(head.text);
  Identity identity{.family = Family::capture,
                    .rank = id_setting(settings, format::setting::kRank),
                    .world_size = id_setting(settings, format::setting::kWorldSize),
                    .started_ns = format::FieldReader(head.text).number<format::FileHeader>().started_ns,
                    .process = process_of(settings)};
  // Damage, or long settings before it, can hide the rank.
  if (const std::string_view name = after_last(head.path, "/"); !identity.rank && contains(name, "_rank_")) {
    const int64_t rank = leading_integer(after_last(name, "_rank_")).value_or(INT32_MAX);
    if (rank < INT32_MAX && name.starts_with("capture_")) identity.rank = rank;
  }
  return identity;
}

void read_captures(Paths paths, Reading& reading) {
  reading.trace.origin.producer = kGlassine;
  size_t failures = 0;
  const auto attempt = [&](size_t file_count, const auto& read) {
    try {
      read();
      return true;
    } catch (const Error& error) {
      failures += file_count;
      if (failures == paths.size()) throw;
      reading.warnings.raise(kUnreadable, error.what());
      return false;
    }
  };
  std::deque<CaptureFile> files;
  for (const std::string& path : paths) {
    CaptureFile& file = files.emplace_back(CaptureFile{path});
    if (!attempt(1, [&] { read_capture_file(file, reading); })) files.pop_back();
  }
  StepChoice steps;
  for (const Series& series : group_series(files))
    attempt(series.size(), [&] { steps.add(read_series(series, reading), *series.front()); });
  steps.give_longest(reading);

  const std::vector<Track>& tracks = reading.trace.tracks;
  const bool is_one_process = !tracks.empty() && std::ranges::count(tracks, tracks.front().process_id,
                                                                    &Track::process_id) == std::ssize(tracks);
  if (is_one_process) reading.trace.origin.process_id = tracks.front().process_id;
}

}  // namespace glassine::profiler
