#pragma once

#include <optional>
#include <string>

namespace glassine {

// The smaller of the affinity mask's size and the cgroup's quota, and at least 1.
int usable_cpu_count();

// How many CPUs this process may be scheduled on.
int affinity_count();

// The tightest quota of this process's cgroup (v1 or v2) and its ancestors, in whole CPUs and at least 1. It
// is rounded down, since a team whose last thread is throttled waits for it. `root` is put before every path
// that is read, so that tests can lay out another machine's files.
std::optional<int> cgroup_cpu_quota(const std::string& root = "");

}  // namespace glassine
