#pragma once

#include <deque>
#include <mutex>

#include "profiler/analysis/averages.h"
#include "profiler/export/catalogue.h"
#include "profiler/export/column_data.h"
#include "profiler/session.h"

namespace glassine::profiler {

// A run with all its ranks in memory, for programs that ask many questions. Any thread may call it.
class Profile {
 public:
  // Its methods call `request.options.advance` now and then, which may throw.
  explicit Profile(Request request);

  const std::string& path() const { return path_; }
  const Warnings& warnings() const { return warnings_; }

  // All of a table's columns if `wanted` is empty.
  std::vector<ColumnData> table(std::string_view name, const std::vector<std::string>& wanted);
  std::vector<ColumnData> query(const std::string& sql);
  std::string summary_json() const;
  // Over all ranks.
  std::vector<Average> averages(AverageKeys keys) const;
  // Gzip if the name ends in ".gz".
  void write_timeline(const std::string& file) const;

 private:
  std::function<void(int64_t)> advance_;
  std::string path_;
  Warnings warnings_;
  std::deque<Trace> traces_;
  std::deque<RankTables> ranks_;
  std::mutex mutex_;  // Guards what `ranks_` compute on first use.
};

}  // namespace glassine::profiler
