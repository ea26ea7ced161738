#include "profiler/import/runs.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/fail.h"
#include "base/files.h"
#include "recorder/format.h"

namespace glassine::profiler {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestLevel = 10;
constexpr size_t kOlderRunsNamed = 3;

constexpr WarningKind kUnreadable{"unreadable", Severity::loss,
                                  "A file or folder could not be read and is left out."};
constexpr WarningKind kOlderRuns{"older_runs", Severity::note,
                                 "The newest run is shown; to see an older one, pass its folder."};

std::string run_path(std::string folder) {
  const std::string suffix = fmt::format("/{}", recorder::format::kCaptureSubfolder);
  if (folder.ends_with(suffix) && folder != suffix) folder.resize(folder.size() - suffix.size());
  return folder;
}

void add_run(std::vector<Run>& runs, Run run) {
  if (run.sources.empty()) return;
  const auto started = [](const Run& other) { return other.sources.front().identity.started_ns; };
  const auto place = std::ranges::upper_bound(runs, started(run), std::greater{}, started);
  runs.insert(place, std::move(run));
}

// Follows links, and visits each folder and file once.
class Search {
 public:
  Search(std::vector<Run>& runs, Warnings& warnings) : runs_(runs), warnings_(warnings) {}

  void visit_folder(const fs::path& folder, int level) {
    if (level > kDeepestLevel || !is_new(folder)) return;
    Run run{.path = run_path(folder)};
    for (const fs::path entry : list(folder)) {
      try {
        std::error_code dangling_link;
        const fs::file_status status = fs::status(entry, dangling_link);
        if (fs::is_directory(status)) visit_folder(entry, level + 1);
        if (fs::is_regular_file(status)) visit_file(entry, run.sources);
      } catch (const Error& error) {
        warnings_.raise(kUnreadable, error.what());
      }
    }
    add_run(runs_, std::move(run));
  }

 private:
  // Sorted, so that no result depends on the file system's order.
  static std::set<std::string> list(const fs::path& folder) {
    std::set<std::string> entries;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
      entries.insert(entry->path());
    }
    if (error) fail_system(fmt::format("cannot list '{}'", folder.native()), error.value());
    return entries;
  }

  bool is_new(const fs::path& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    return seen_.insert(error ? path : real).second;
  }

  void visit_file(const fs::path& file, std::vector<Source>& sources) {
    std::optional<Source> source = identify(file);
    if (!source || !is_new(file)) return;
    const auto started = [](const Source& other) { return other.identity.started_ns; };
    const auto place = std::ranges::upper_bound(sources, started(*source), {}, started);
    sources.insert(place, std::move(*source));
  }

  std::vector<Run>& runs_;
  Warnings& warnings_;
  std::set<std::string> seen_;
};

std::string_view describe_content(const std::string& path) {
  if (!fs::is_regular_file(path)) return "a pipe or a device";
  const std::string head = read_file(path, kSniffedBytes);
  if (head.empty()) return "empty";
  if (head.starts_with("\x1f\x8b")) return "gzip data";
  if (head.find('\0') != std::string::npos) return "binary data";
  return head[0] == '{' || head[0] == '[' ? "JSON" : "text";
}

}  // namespace

std::vector<Run> find_runs(const std::string& path, Warnings& warnings) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) fail_system(fmt::format("cannot read '{}'", path), error.value());
  std::vector<Run> runs;
  if (fs::is_directory(status)) {
    Search(runs, warnings).visit_folder(path, 0);
  } else if (fs::is_regular_file(status)) {
    if (std::optional<Source> source = identify(path)) runs.push_back({path, {std::move(*source)}});
  }
  return runs;
}

Run newest_run(const std::string& path, Warnings& warnings) {
  std::vector<Run> runs = find_runs(path, warnings);
  if (runs.empty()) {
    const std::string found =
        fs::is_directory(path)
            ? fmt::format("found no capture within {} levels of '{}'", kDeepestLevel, path)
            : fmt::format("'{}' is not a capture: it seems to be {}", path, describe_content(path));
    fail(ErrorKind::value,
         found + "; pass a PROF_* folder that 'glassine record' made, or a folder above it");
  }
  std::string older;
  for (size_t i = 1; i < runs.size() && i <= kOlderRunsNamed; ++i)
    older += (i > 1 ? ", " : "") + runs[i].path;
  if (runs.size() > kOlderRunsNamed + 1)
    older += fmt::format(" and {} more", runs.size() - 1 - kOlderRunsNamed);
  warnings.raise(kOlderRuns, older, static_cast<int64_t>(runs.size()) - 1);
  return std::move(runs.front());
}

Trace load(const Run& run, Warnings& warnings) {
  Trace trace;
  size_t failures = 0;
  for (const Source& source : run.sources) {
    try {
      source.importer->read(source.path, trace, warnings);
    } catch (const Error& error) {
      if (++failures == run.sources.size()) throw;
      warnings.raise(kUnreadable, error.what());
    }
  }
  trace.spans.sort();
  return trace;
}

}  // namespace glassine::profiler
