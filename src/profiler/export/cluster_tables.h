// The files of msprof-analyze's `cluster_analysis_output`, and two of our own.
#pragma once

#include <filesystem>
#include <set>

#include "profiler/diagnosis/diagnosis.h"

namespace glassine::profiler {

class ClusterTables {
 public:
  static constexpr std::string_view kFolder = "cluster_analysis_output";

  // Throws if the folder in `output` is another tool's.
  static void check_is_ours(const std::filesystem::path& output);

  void add(const Trace& trace);
  void write(const Diagnosis& diagnosis, const std::filesystem::path& output) const;

 private:
  // A group's id, whether it is point to point, a step and an operator.
  using Key = std::tuple<std::string, bool, int64_t, std::string>;
  struct Link {
    std::string transport, op;
    Traffic traffic;
  };

  std::vector<int32_t> ranks_of(const std::string& group) const;
  std::string label_of(const Key& key) const;
  void write_step_times(const Diagnosis& diagnosis, const std::string& file) const;

  std::vector<std::pair<int32_t, StepTime>> step_times_;
  std::map<std::string, std::set<int32_t>> members_;
  std::map<Key, std::string> collectives_;  // The ranks' entries, as JSON.
  std::map<Key, std::map<std::pair<int64_t, int64_t>, Link>> links_;
};

}  // namespace glassine::profiler
