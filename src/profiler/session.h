// What the commands and Python share: from a user's path and choices to traces, one rank at a time.
#pragma once

#include <set>

#include "profiler/import/runs.h"
#include "profiler/trace/number_set.h"

namespace glassine::profiler {

inline constexpr WarningKind kLacksSteps{"lacks_steps", Severity::note,
                                         "Ranks have none of the selected steps and are left out."};

inline constexpr WarningKind kNotRecorded{"not_recorded", Severity::note,
                                          "Some of the selected ranks or steps are not in the run."};

struct Request {
  std::string path, capture;
  NumberSet ranks, steps;  // Empty for all.
  LoadOptions options;
};

class Session {
 public:
  // Finds the run. Throws if there is none, or if it lacks all of the ranks that were asked for.
  Session(Request request, Warnings& warnings);

  const std::string& path() const { return run_.path; }
  // Whether `file` is one of the run's inputs on any rank, or a folder that holds one.
  bool reads_from(const std::string& file) const;

  // A rank that cannot be read is left out with a warning. Throws if that leaves none.
  void for_each_rank(const std::function<void(Trace&)>& visit) { for_each_rank(visit, warnings_); }
  void for_each_rank(const std::function<void(Trace&)>& visit, Warnings& warnings);

  size_t rank_count() const { return run_.ranks.size(); }

 private:
  [[noreturn]] void fail_on_ranks(const NumberSet& available) const;

  Request request_;
  Warnings& warnings_;
  Run run_;
  std::set<std::string> inputs_;  // Canonical.
};

}  // namespace glassine::profiler
