#include "base/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace glassine {
namespace {

bool lists_cpu(std::string_view controllers) {
  return std::ranges::count(split(controllers, ','), "cpu") > 0;
}

// 0 for "max" and for a missing file.
int64_t leading_number(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// mountinfo writes a space or a backslash in a path as a backslash and three octal digits.
std::string unescape_path(std::string_view field) {
  std::string path;
  for (size_t i = 0; i < field.size(); ++i) {
    char letter = field[i];
    if (letter == '\\' && i + 3 < field.size()) {
      letter = static_cast<char>((field[i + 1] - '0') * 64 + (field[i + 2] - '0') * 8 + (field[i + 3] - '0'));
      i += 3;
    }
    path += letter;
  }
  return path;
}

// Finds this process's group among lines of the form "id:controllers:path".
std::optional<std::string_view> own_group(std::string_view memberships, bool v2) {
  for (const std::string_view line : split(memberships, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() >= 3 && (v2 ? fields[1].empty() : lists_cpu(fields[1]))) {
      return line.substr(fields[0].size() + fields[1].size() + 2);
    }
  }
  return std::nullopt;
}

// INT_MAX where the group sets no quota.
int quota_of_group(const std::string& folder, bool v2) {
  const std::string quota_text = read_if_present(folder + (v2 ? "/cpu.max" : "/cpu.cfs_quota_us"));
  const int64_t quota = leading_number(quota_text);
  const int64_t period = leading_number(v2 ? quota_text.substr(quota_text.find(' ') + 1)
                                           : read_if_present(folder + "/cpu.cfs_period_us"));
  if (quota <= 0 || period <= 0) return INT_MAX;
  return static_cast<int>(std::clamp<int64_t>(quota / period, 1, INT_MAX));
}

// A container's mount shows only the subtree `mounted`, so `group` is taken relative to that.
int quota_along_path(std::string folder, const std::string& mounted, std::string_view group, bool v2) {
  if (mounted != "/") {
    if (group != mounted && !group.starts_with(mounted + '/')) return INT_MAX;
    group.remove_prefix(mounted.size());
  }
  int tightest = quota_of_group(folder, v2);
  for (const std::string_view part : split(group, '/')) {
    if (part == "..") return INT_MAX;  // The process lives outside the cgroup namespace that it sees.
    if (part.empty()) continue;
    folder.append("/").append(part);
    tightest = std::min(tightest, quota_of_group(folder, v2));
  }
  return tightest;
}

}  // namespace

int affinity_count() {
  // The kernel refuses a mask smaller than its own, which can exceed cpu_set_t's 1,024 bits.
  for (size_t sets = 1; sets <= 1024; sets *= 2) {
    std::vector<cpu_set_t> mask(sets);
    const size_t bytes = sets * sizeof(cpu_set_t);
    if (::sched_getaffinity(0, bytes, mask.data()) == 0) return CPU_COUNT_S(bytes, mask.data());
  }
  return 1;
}

std::optional<int> cgroup_cpu_quota(const std::string& root) {
  const std::string memberships = read_if_present(root + "/proc/self/cgroup");
  const std::string mounts = read_if_present(root + "/proc/self/mountinfo");
  int tightest = INT_MAX;
  for (const std::string_view line : split(mounts, '\n')) {
    // "id parent device subtree mount-point options [tags...] - type source super-options"
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    const bool v2 = type == "cgroup2";
    if (!v2 && !(type == "cgroup" && lists_cpu(fields.back()))) continue;
    if (const auto group = own_group(memberships, v2)) {
      const int quota =
          quota_along_path(root + unescape_path(fields[4]), unescape_path(fields[3]), *group, v2);
      tightest = std::min(tightest, quota);
    }
  }
  return tightest == INT_MAX ? std::nullopt : std::optional(tightest);
}

int usable_cpu_count() {
  return std::max(1, std::min(affinity_count(), cgroup_cpu_quota().value_or(INT_MAX)));
}

}  // namespace glassine
