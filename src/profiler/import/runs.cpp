#include "profiler/import/runs.h"

#include <filesystem>
#include <set>

#include "base/fail.h"
#include "base/limits.h"
#include "base/numbers.h"
#include "base/text.h"
#include "profiler/import/jobs.h"
#include "profiler/import/search.h"
#include "profiler/trace/number_set.h"

namespace glassine::profiler {
namespace {

namespace fs = std::filesystem;

constexpr WarningKind kOlderRuns{
    "older_runs", Severity::note,
    "The newest run is used; for another, pass its folder or its number with --capture."};

std::string common_path(const Run& run) {
  std::string common = run.ranks.begin()->second.front().path;
  for (const auto& [rank, recordings] : run.ranks) {
    for (const Recording& recording : recordings) {
      while (!common.empty() && common != "/" && recording.path != common &&
             !recording.path.starts_with(common + '/'))
        common = fs::path(common).parent_path();
    }
  }
  return common.empty() ? "." : common;
}

std::string list_runs(const std::vector<Run>& runs, size_t first, size_t most) {
  std::string list;
  for (size_t index = first; index < runs.size(); ++index) {
    if (index - first == most) return list + fmt::format("\nand {} more", runs.size() - index);
    const Run& run = runs[index];
    NumberSet ranks;
    for (const auto& [rank, recordings] : run.ranks) ranks.add(rank, rank);
    list +=
        fmt::format("{}{}: {}{}", list.empty() ? "" : "\n", index + 1, run.ranks.begin()->second.back().path,
                    run.ranks.size() > 1 ? fmt::format(" (of ranks {})", ranks.text()) : "");
  }
  return list;
}

bool has_file_named(const Run& run, std::string_view part) {
  return std::ranges::any_of(run.ranks, [&](const auto& rank) {
    return std::ranges::any_of(rank.second, [&](const Recording& recording) {
      return contains(recording.sources.front().path, part);
    });
  });
}

void check_rank_count(const std::string& path, const std::vector<Source>& sources) {
  std::set<int32_t> ranks;
  for (const Source& source : sources) {
    ranks.insert(source.identity.parts.begin(), source.identity.parts.end());
    if (source.identity.rank) ranks.insert(*source.identity.rank);
  }
  if (std::ssize(ranks) <= limit(Limit::ranks)) return;
  fail(ErrorKind::value, fmt::format("'{}' has {} ranks, more than {}", path, format_count(std::ssize(ranks)),
                                     describe_limit(Limit::ranks)));
}

[[noreturn]] void fail_to_find(const std::string& path) {
  constexpr std::string_view kRemedy =
      "Pass a trace of PyTorch, JAX, TensorFlow, Nsight Systems, an Ascend profiler or 'glassine record', or "
      "a folder above it.";
  if (fs::is_directory(path))
    fail(ErrorKind::value, fmt::format("found no capture or trace within {} levels of '{}'.\n{}",
                                       kDeepestLevel, path, kRemedy));
  const std::string kind =
      fs::is_regular_file(path) ? describe_content(read_head(path)) : "a pipe or a device; save it as a file";
  fail(ErrorKind::value, fmt::format("'{}' is not a trace: it seems to be {}.\n{}", path, kind, kRemedy));
}

}  // namespace

std::vector<Run> find_runs(const std::string& path, const LoadOptions& options, Warnings& warnings) {
  limit(Limit::ranks);  // A bad setting is told here, and not as some file's fault.
  std::vector<Source> sources = find_sources(path, warnings, options);
  check_rank_count(path, sources);
  std::vector<Run> runs = separate_jobs(group_recordings(std::move(sources)), options, warnings);
  for (Run& run : runs) run.path = common_path(run);
  return runs;
}

Run choose_run(const std::string& path, const std::string& capture, const LoadOptions& options,
               Warnings& warnings) {
  constexpr size_t kOlderRunsListed = 9;
  std::vector<Run> runs = find_runs(path, options, warnings);
  if (runs.empty()) fail_to_find(path);
  if (capture.empty()) {
    warnings.raise(kOlderRuns, list_runs(runs, 1, kOlderRunsListed), std::ssize(runs) - 1);
    return std::move(runs.front());
  }
  const std::optional<int64_t> number = parse_integer(capture);
  if (number && *number >= 1 && *number <= std::ssize(runs)) return std::move(runs[*number - 1]);
  // A short number is a place in the list, and never a part of a name.
  const auto is_named = [&](const Run& run) {
    return (!number || capture.size() > 3) && has_file_named(run, capture);
  };
  const auto is_its_folder = [&](const Run& run) { return has_file_named(run, capture + '/'); };
  if (std::ranges::count_if(runs, is_its_folder) == 1 && !number)
    return std::move(*std::ranges::find_if(runs, is_its_folder));
  const auto matches = std::ranges::count_if(runs, is_named);
  if (matches == 1) return std::move(*std::ranges::find_if(runs, is_named));
  fail(ErrorKind::value,
       fmt::format("the capture '{}' names {} of these; pass a number, or a part of one path:\n{}", capture,
                   matches == 0 ? "none" : "several", list_runs(runs, 0, runs.size())));
}

}  // namespace glassine::profiler
