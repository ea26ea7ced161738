// The process's sites, kept in the form that a capture stores. They outlive any one capture, so that a
// forked child can describe the ids that it inherits.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "recorder/recorder.h"

namespace glassine::recorder {

std::string encode_kernel_site(const KernelSite& site);
std::string encode_host_site(const std::string& category, const std::string& name);
std::string encode_op_site(std::string_view name, const std::vector<TensorInfo>& inputs);

// Sites without fields, which every process has under these ids.
constexpr SiteId kProgramStepSite{1}, kOptimizerStepSite{2}, kProfilerStepSite{3}, kAllocationSite{4},
    kReleaseSite{5};

class Sites {
 public:
  Sites();

  SiteId intern(std::string encoded);

  // Ids run from 1 to `count()`.
  uint32_t count() const { return static_cast<uint32_t>(by_id_.size()); }
  const std::string& encoded(uint32_t id) const { return *by_id_[id - 1]; }

  // Whether its events are the job's doing, as a sample, a wait or a step's end is not.
  bool is_work(uint32_t id) const;

 private:
  std::unordered_map<std::string, SiteId> ids_;
  std::vector<const std::string*> by_id_;  // Points at the map's keys, which never move.
};

}  // namespace glassine::recorder
