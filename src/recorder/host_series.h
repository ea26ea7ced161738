// What the host sampler measures. Stored captures hold these names, so add to them and change none.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace glassine::recorder {

enum class HostKind : uint8_t { cpu, mem, disk, network, osrt };

// Also the groups of the counters.
constexpr std::array<std::string_view, 5> kHostKindNames{"cpu", "mem", "disk", "network", "osrt"};

constexpr std::optional<HostKind> parse_host_kind(std::string_view name) {
  for (size_t index = 0; index < kHostKindNames.size(); ++index) {
    if (kHostKindNames[index] == name) return static_cast<HostKind>(index);
  }
  return std::nullopt;
}

enum class HostFigure : uint8_t {
  job_cpu,
  system_cpu,
  system_io_wait,
  job_resident,
  system_used,
  system_available,
  job_read,
  job_written,
  system_read,
  system_written,
  received,
  sent,
  loopback,
  voluntary_switches,
  involuntary_switches,
  minor_faults,
  major_faults,
  run_queue_wait,
};

struct HostSeries {
  HostKind kind;
  std::string_view name, unit;

  constexpr std::string_view group() const { return kHostKindNames[static_cast<size_t>(kind)]; }
};

// In the order of HostFigure. Memory is a level. The rest cover the time since the sample before: osrt as
// amounts, which add up exactly, and the others as rates.
constexpr auto kHostSeries = std::to_array<HostSeries>({
    {HostKind::cpu, "Job CPU", "%"},     // Of one CPU.
    {HostKind::cpu, "System CPU", "%"},  // Of all CPUs.
    {HostKind::cpu, "System IO Wait", "%"},
    {HostKind::mem, "Job Resident", "B"},
    {HostKind::mem, "System Used", "B"},
    {HostKind::mem, "System Available", "B"},
    {HostKind::disk, "Job Read", "B/s"},
    {HostKind::disk, "Job Write", "B/s"},
    {HostKind::disk, "System Read", "B/s"},
    {HostKind::disk, "System Write", "B/s"},
    {HostKind::network, "Received", "B/s"},
    {HostKind::network, "Sent", "B/s"},
    {HostKind::network, "Loopback", "B/s"},
    {HostKind::osrt, "Voluntary Context Switches", "count"},
    {HostKind::osrt, "Involuntary Context Switches", "count"},
    {HostKind::osrt, "Minor Page Faults", "count"},
    {HostKind::osrt, "Major Page Faults", "count"},
    {HostKind::osrt, "Run Queue Wait", "us"},
});
static_assert(kHostSeries.size() == static_cast<size_t>(HostFigure::run_queue_wait) + 1);

// Null for a figure that was not asked for, or that this system does not give.
using HostSample = std::array<std::optional<double>, kHostSeries.size()>;

}  // namespace glassine::recorder
