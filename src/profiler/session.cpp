#include "profiler/session.h"

#include <filesystem>

#include "base/fail.h"
#include "profiler/analysis/selection.h"
#include "profiler/import/jobs.h"
#include "profiler/import/load.h"
#include "profiler/import/search.h"

namespace glassine::profiler {
namespace {

namespace fs = std::filesystem;

constexpr WarningKind kRanksApart{
    "ranks_apart", Severity::note,
    "Ranks were recorded over ten minutes apart, and may belong to different jobs; pass one job's folder."};

// Adds the trace's steps to `known`, and returns whether one of them is wanted.
bool has_any_step(const Trace& trace, const NumberSet& wanted, NumberSet& known) {
  bool has_any = false;
  const auto add = [&](int64_t step) {
    if (step >= 0) known.add(step, step);
    has_any |= wanted.contains(step);
  };
  for (const Step& step : trace.steps) add(step.number);
  for (const StepTime& row : trace.given.step_times) add(row.step);
  for (const Collective& row : trace.given.collectives) add(row.step);
  return has_any;
}

}  // namespace

Session::Session(Request request, Warnings& warnings)
    : request_(std::move(request)),
      warnings_(warnings),
      run_(choose_run(request_.path, request_.capture, request_.options, warnings)) {
  for (const auto& [rank, recordings] : run_.ranks) {
    for (const Recording& recording : recordings) {
      std::error_code vanished;
      for (const Source& source : recording.sources) inputs_.insert(fs::canonical(source.path, vanished));
    }
  }
  if (request_.ranks.empty() || run_.ranks.size() == 1) return;
  NumberSet available;
  for (const auto& [rank, recordings] : run_.ranks) available.add(rank, rank);
  std::erase_if(run_.ranks, [this](const auto& rank) { return !request_.ranks.contains(rank.first); });
  if (run_.ranks.empty()) fail_on_ranks(available);
}

void Session::fail_on_ranks(const NumberSet& available) const {
  fail(ErrorKind::value, fmt::format("'{}' has no rank {}; choose from {}", run_.path, request_.ranks.text(),
                                     available.text()));
}

bool Session::reads_from(const std::string& file) const {
  std::error_code absent;
  const std::string target = fs::canonical(file, absent);
  const auto inside = inputs_.lower_bound(target + '/');
  return !absent &&
         (inputs_.contains(target) || (inside != inputs_.end() && inside->starts_with(target + '/')));
}

void Session::for_each_rank(const std::function<void(Trace&)>& visit, Warnings& warnings) {
  int64_t bytes = 0;
  for (const auto& [rank, recordings] : run_.ranks) bytes += file_bytes(recordings);
  request_.options.begin("Reading", bytes);

  std::optional<Error> first_failure;
  NumberSet known_steps;
  std::vector<std::string> lacking;
  size_t visited = 0;
  NumberSet known_ranks;
  Extent so_far;
  for (const auto& [rank, recordings] : run_.ranks) {
    Trace trace;
    try {
      trace = load(recordings, request_.options, warnings);
    } catch (const Error& error) {
      if (run_.ranks.size() > 1) warnings.raise(kUnreadable, error.what());
      if (!first_failure) first_failure = error;
      known_ranks.add(rank, rank);
      continue;
    }
    if (!request_.ranks.empty() && !request_.ranks.contains(trace.rank())) {
      NumberSet available;
      available.add(trace.rank(), trace.rank());
      fail_on_ranks(available);
    }
    known_ranks.add(trace.rank(), trace.rank());
    if (const Extent extent = run_.ranks.size() > 1 ? wall_clock_extent(trace) : Extent(); !extent.empty()) {
      if (!so_far.empty() && !are_near(extent, so_far)) warnings.raise(kRanksApart, recordings.front().path);
      so_far.include(extent.start_ns, extent.end_ns);
    }
    if (!request_.steps.empty() && !has_any_step(trace, request_.steps, known_steps)) {
      lacking.push_back(recordings.front().path);
      continue;
    }
    if (!request_.steps.empty()) select_steps(trace, request_.steps, warnings);
    visit(trace);
    ++visited;
  }
  if (visited == 0 && lacking.empty()) fail(first_failure->kind(), first_failure->what());
  if (visited == 0) {
    fail(ErrorKind::value,
         fmt::format("'{}' has no step {}; {}", run_.path, request_.steps.text(),
                     known_steps.empty() ? "it marks no steps at all" : "choose from " + known_steps.text()));
  }
  for (const std::string& path : lacking) warnings.raise(kLacksSteps, path);
  for (const auto& [noun, missing] : {std::pair("rank", request_.ranks.missing_from(known_ranks)),
                                      std::pair("step", request_.steps.missing_from(known_steps))}) {
    if (!missing.empty()) warnings.raise(kNotRecorded, fmt::format("{} {}", noun, missing.text()));
  }
}

}  // namespace glassine::profiler
