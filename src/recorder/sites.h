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

class Sites {
 public:
  Sites();

  static SiteId step_site(StepSource source) { return SiteId{source == StepSource::program ? 1U : 2U}; }

  SiteId intern(std::string encoded);

  // Ids run from 1 to `count()`.
  uint32_t count() const { return static_cast<uint32_t>(by_id_.size()); }
  const std::string& encoded(uint32_t id) const { return *by_id_[id - 1]; }

 private:
  std::unordered_map<std::string, SiteId> ids_;
  std::vector<const std::string*> by_id_;  // Points at the map's keys, which never move.
};

}  // namespace glassine::recorder
