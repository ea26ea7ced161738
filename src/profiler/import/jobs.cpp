#include "profiler/import/jobs.h"

#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "glassine/error.h"
#include "profiler/import/load.h"
#include "profiler/import/search.h"
#include "profiler/import/vendor_folder.h"

namespace glassine::profiler {
namespace {

namespace fs = std::filesystem;

constexpr WarningKind kNumberedRanks{
    "numbered_ranks", Severity::note,
    "Traces name no rank, so they are numbered by the names of their files."};

// What tells a recording's job.
struct Candidate {
  Recording recording;
  Origin origin;
  Extent extent;  // Empty unless it is on the wall clock.
  int64_t newest_ns = 0, events = 0;
  std::set<int64_t> steps;

  int32_t rank() const { return recording.rank.value_or(0); }
  auto process() const { return std::pair(origin.host, origin.process_id); }
  auto kind() const { return std::tie(origin.producer, origin.is_derived, origin.world_size); }
  bool is_ours() const { return recording.family == Family::capture; }

  // What we wrote from a trace never hides that trace; nor does a cut copy, or a file that only its date
  // dates.
  auto age() const {
    return std::tuple(origin.is_derived, extent.empty() && !is_ours(), ~newest_ns, -events,
                      std::string_view(recording.path), rank());
  }
};

int64_t modified_ns(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0
             ? status.st_mtim.tv_sec * int64_t{1'000'000'000} + status.st_mtim.tv_nsec
             : 0;
}

// Only reading a recording shows its steps and times. Of our own, only those of one process need that.
Candidate examine(Recording recording, LoadOptions options, bool shares_process) {
  Candidate candidate{.recording = std::move(recording)};
  const Source& first = candidate.recording.sources.front();
  if (candidate.is_ours() && !shares_process) {
    candidate.origin = {.producer = std::string(kGlassine), .world_size = candidate.recording.world_size};
    candidate.newest_ns = std::clamp<int64_t>(first.identity.started_ns, 0, kLatestNs);
    candidate.extent = {candidate.newest_ns, candidate.newest_ns};
    return candidate;
  }
  options.depth = Depth::summary;
  Warnings told_later;
  const Trace trace = load({&candidate.recording, 1}, options, told_later);
  if (trace.events == 0 && !candidate.is_ours())
    throw Error(ErrorKind::value, "'" + first.path + "' holds no whole event");
  candidate.origin = trace.origin;
  candidate.recording.rank = trace.origin.rank;
  candidate.events = trace.events;
  for (const Step& step : trace.steps) candidate.steps.insert(step.number);
  candidate.extent = wall_clock_extent(trace);
  candidate.newest_ns = candidate.extent.empty() ? modified_ns(first.path) : candidate.extent.end_ns;
  if (candidate.is_ours()) candidate.newest_ns = first.identity.started_ns;
  return candidate;
}

bool is_plainly_one_run(const std::vector<Recording>& recordings) {
  const auto kind = [](const Recording& recording) {
    const bool is_vendors = recording.family == Family::vendor || recording.family == Family::cluster;
    return std::tuple(is_vendors ? nullptr : recording.sources.front().importer, recording.world_size,
                      recording.is_derived);
  };
  std::set<int32_t> ranks;
  return recordings.size() == 1 || std::ranges::all_of(recordings, [&](const Recording& recording) {
           return recording.rank && ranks.insert(*recording.rank).second &&
                  kind(recording) == kind(recordings.front());
         });
}

// "rank3.json" or "rank3/trace.json", where that tells recordings apart.
void take_ranks_from_names(std::vector<Candidate>& candidates, Warnings& warnings) {
  std::map<int32_t, std::vector<Candidate*>> named;
  for (Candidate& candidate : candidates) {
    const fs::path path = candidate.recording.path;
    std::optional<int32_t> rank = rank_in_name(path.filename().native());
    if (!rank) rank = rank_in_name(path.parent_path().filename().native());
    if (rank && !candidate.recording.rank && !candidate.is_ours()) named[*rank].push_back(&candidate);
  }
  if (named.size() < 2) return;
  for (const auto& [rank, members] : named) {
    for (Candidate* member : members) member->recording.rank = rank;
    warnings.raise(kNumberedRanks, members.front()->recording.path + " is rank " + std::to_string(rank));
  }
}

void number_concurrent_processes(std::vector<Candidate>& candidates, Warnings& warnings) {
  using Process = std::vector<Candidate*>;
  std::map<std::pair<std::string, std::string>, std::map<std::pair<std::string, int64_t>, Process>> folders;
  for (Candidate& candidate : candidates) {
    if (!candidate.recording.rank && !candidate.extent.empty() && !candidate.is_ours())
      folders[{candidate.recording.folder, candidate.origin.producer}][candidate.process()].push_back(
          &candidate);
  }
  for (const auto& [key, processes] : folders) {
    // Shorter names first, so that "host10" follows "host9".
    std::map<std::pair<size_t, std::string>, const Process*> by_name;
    Extent shared{INT64_MIN, INT64_MAX};
    for (const auto& [identity, process] : processes) {
      Extent life;
      for (const Candidate* cycle : process) life.include(cycle->extent.start_ns, cycle->extent.end_ns);
      shared = {std::max(shared.start_ns, life.start_ns), std::min(shared.end_ns, life.end_ns)};
      by_name[{process.front()->recording.path.size(), process.front()->recording.path}] = &process;
    }
    if (processes.size() < 2 || shared.empty()) continue;
    int32_t rank = 0;
    for (const auto& [name, process] : by_name) {
      for (Candidate* cycle : *process) cycle->recording.rank = rank;
      warnings.raise(kNumberedRanks, name.second + " is rank " + std::to_string(rank++));
    }
  }
}

class Job {
 public:
  explicit Job(const Candidate& only)
      : ranks_{{only.rank(), {&only}}}, newest_(&only), extent_(only.extent) {}

  // Takes an older job whose every rank it lacks or goes on from.
  bool absorb(const Job& older) {
    if (newest_->kind() != older.newest_->kind()) return false;
    const fs::path folder = newest_->recording.folder, other_folder = older.newest_->recording.folder;
    const bool is_dated = !extent_.empty() && !older.extent_.empty();
    const bool is_near =
        is_dated ? are_near(extent_, older.extent_) : folder.parent_path() == other_folder.parent_path();
    for (const auto& [rank, cycles] : older.ranks_) {
      const auto ours = ranks_.find(rank);
      // A schedule can wait for hours between cycles, but writes them into one folder.
      const bool fits = ours == ranks_.end() ? is_near
                                             : (folder == other_folder || (is_dated && is_near)) &&
                                                   follows(*ours->second.back(), *cycles.front());
      if (!fits) return false;
    }
    for (const auto& [rank, cycles] : older.ranks_)
      ranks_[rank].insert(ranks_[rank].end(), cycles.begin(), cycles.end());
    if (!older.extent_.empty()) extent_.include(older.extent_.start_ns, older.extent_.end_ns);
    return true;
  }

  auto age() const { return newest_->age(); }
  size_t rank_count() const { return ranks_.size(); }
  bool ran_beside(const Job& other) const {
    return newest_->origin.is_derived == other.newest_->origin.is_derived &&
           extent_.start_ns < other.extent_.end_ns && other.extent_.start_ns < extent_.end_ns;
  }

  Run run() const {
    Run run;
    for (const auto& [rank, cycles] : ranks_) {
      for (auto cycle = cycles.rbegin(); cycle != cycles.rend(); ++cycle)
        run.ranks[rank].push_back((*cycle)->recording);
    }
    return run;
  }

 private:
  static bool follows(const Candidate& later, const Candidate& earlier) {
    const bool is_in_order =
        later.extent.empty() || earlier.extent.empty() || earlier.extent.start_ns < later.extent.start_ns;
    return later.process() == earlier.process() && !later.steps.empty() && !earlier.steps.empty() &&
           *earlier.steps.rbegin() < *later.steps.begin() && is_in_order;
  }

  std::map<int32_t, std::vector<const Candidate*>> ranks_;  // Newest first.
  const Candidate* newest_;
  Extent extent_;
};

std::vector<Job> merge(std::vector<Job> jobs) {
  std::ranges::sort(jobs, {}, &Job::age);
  std::vector<Job> merged;
  for (Job& job : jobs) {
    if (std::ranges::none_of(merged, [&](Job& newer) { return newer.absorb(job); }))
      merged.push_back(std::move(job));
  }
  return merged;
}

// Folder by folder first, so that no job takes a rank of its neighbour's.
std::vector<Job> find_jobs(const std::vector<Candidate>& candidates) {
  std::map<std::string, std::vector<Job>> folders;
  for (const Candidate& candidate : candidates) folders[candidate.recording.folder].emplace_back(candidate);
  std::vector<Job> jobs;
  for (auto& [folder, local] : folders) std::ranges::move(merge(std::move(local)), std::back_inserter(jobs));
  jobs = merge(std::move(jobs));
  // A server's front end, say, ends just after the workers that it drives.
  const auto main = std::ranges::max_element(jobs, {}, [&](const Job& job) {
    return &job == jobs.data() || job.ran_beside(jobs.front()) ? job.rank_count() : 0;
  });
  if (main != jobs.end()) std::rotate(jobs.begin(), main, main + 1);
  return jobs;
}

}  // namespace

Extent wall_clock_extent(const Trace& trace) {
  constexpr int64_t kYear2001Ns = 1'000'000'000'000'000'000;
  Extent extent = extent_of(trace);
  for (const Collective& collective : trace.given.collectives) {
    if (trace.spans.start_ns.empty() && collective.start_ns != kUnknown)
      extent.include(collective.start_ns, collective.start_ns);
  }
  return extent.end_ns > kYear2001Ns ? extent : Extent();
}

bool are_near(Extent a, Extent b) {
  constexpr int64_t kLongestGapNs = int64_t{600} * 1'000'000'000;
  return a.end_ns > b.start_ns - kLongestGapNs && b.end_ns > a.start_ns - kLongestGapNs;
}

std::vector<Run> separate_jobs(std::vector<Recording> recordings, const LoadOptions& options,
                               Warnings& warnings) {
  std::vector<Run> runs;
  if (!recordings.empty() && is_plainly_one_run(recordings)) {
    Run& run = runs.emplace_back();
    for (Recording& recording : recordings)
      run.ranks[recording.rank.value_or(0)].push_back(std::move(recording));
    return runs;
  }
  options.begin("Telling runs apart", file_bytes(recordings));
  std::vector<Candidate> candidates;
  const auto process_of = [](const Recording& recording) {
    return recording.sources.front().identity.process;
  };
  std::map<std::string, int> recordings_of;
  for (const Recording& recording : recordings) ++recordings_of[process_of(recording)];
  for (Recording& recording : recordings) {
    const bool shares_process = recordings_of[process_of(recording)] > 1;
    try {
      candidates.push_back(examine(std::move(recording), options, shares_process));
    } catch (const Error& error) {
      warnings.raise(kUnreadable, error.what());
    }
  }
  take_ranks_from_names(candidates, warnings);
  number_concurrent_processes(candidates, warnings);
  std::ranges::transform(find_jobs(candidates), std::back_inserter(runs), &Job::run);
  return runs;
}

}  // namespace glassine::profiler
