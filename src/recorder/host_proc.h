// Parsers of the files in /proc, as proc(5) describes them. Each gives null or nothing for text that it
// cannot read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace glassine::recorder::proc {

// Of all CPUs together, in clock ticks. The three add up to the time that has passed.
struct CpuTicks {
  int64_t busy = 0, idle = 0, io_wait = 0;
};
std::optional<CpuTicks> parse_cpu_ticks(std::string_view stat);

struct ProcessStat {
  int64_t parent = 0, minor_faults = 0, major_faults = 0, cpu_ticks = 0;
};
std::optional<ProcessStat> parse_process_stat(std::string_view stat);

// The number in the line "<key>: <number>" of meminfo, status or io; in bytes where the line counts kB.
std::optional<int64_t> parse_keyed(std::string_view text, std::string_view key);

// A line's number by its place, from 0: in statm 1 is the resident pages, in schedstat the ns in a run queue.
std::optional<int64_t> parse_column(std::string_view line, size_t column);

// The bytes that a disk has read and written, or an interface has received and sent.
struct Transfers {
  std::string name;
  int64_t in = 0, out = 0;
};
std::vector<Transfers> parse_disks(std::string_view diskstats);
std::vector<Transfers> parse_interfaces(std::string_view net_dev);

}  // namespace glassine::recorder::proc
