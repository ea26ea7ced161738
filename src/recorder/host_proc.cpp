#include "recorder/host_proc.h"

#include <array>

#include "base/numbers.h"
#include "base/text.h"

namespace glassine::recorder::proc {
namespace {

std::string_view take_word(std::string_view& line) {
  constexpr std::string_view kSpace = " \t\n";
  line.remove_prefix(std::min(line.find_first_not_of(kSpace), line.size()));
  const std::string_view word = line.substr(0, line.find_first_of(kSpace));
  line.remove_prefix(word.size());
  return word;
}

// The numbers in these columns, which rise. They are small enough that a few can be added or scaled.
template <size_t kCount>
std::optional<std::array<int64_t, kCount>> columns(std::string_view line, const size_t (&wanted)[kCount]) {
  std::array<int64_t, kCount> numbers{};
  for (size_t column = 0, found = 0; found < kCount; ++column) {
    const std::string_view word = take_word(line);
    if (column != wanted[found]) continue;
    const std::optional<int64_t> number = parse_integer(word);
    if (!number || *number < 0 || *number >= int64_t{1} << 53) return std::nullopt;
    numbers[found++] = *number;
  }
  return numbers;
}

}  // namespace

std::optional<CpuTicks> parse_cpu_ticks(std::string_view stat) {
  if (!stat.starts_with("cpu ")) return std::nullopt;
  // The guests' columns that follow are already part of the first two.
  const auto ticks = columns(stat.substr(0, stat.find('\n')), {1, 2, 3, 4, 5, 6, 7, 8});
  if (!ticks) return std::nullopt;
  const auto [user, nice, system, idle, io_wait, interrupts, soft_interrupts, stolen] = *ticks;
  return CpuTicks{user + nice + system + interrupts + soft_interrupts + stolen, idle, io_wait};
}

std::optional<ProcessStat> parse_process_stat(std::string_view stat) {
  // The program's name comes before, and may hold spaces and brackets.
  const auto fields = contains(stat, ")") ? columns(after_last(stat, ")"), {1, 7, 9, 11, 12}) : std::nullopt;
  if (!fields) return std::nullopt;
  const auto [parent, minor_faults, major_faults, user, system] = *fields;
  return ProcessStat{parent, minor_faults, major_faults, user + system};
}

std::optional<int64_t> parse_keyed(std::string_view text, std::string_view key) {
  for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    std::string_view rest = text.substr(at + key.size());
    if ((at != 0 && text[at - 1] != '\n') || !rest.starts_with(':')) continue;
    rest = rest.substr(1, rest.find('\n') - 1);
    const std::optional<int64_t> number = parse_column(rest, 0);
    return number && rest.ends_with(" kB") ? *number * 1024 : number;
  }
  return std::nullopt;
}

std::optional<int64_t> parse_column(std::string_view line, size_t column) {
  const auto number = columns(line, {column});
  return number ? std::optional(number->front()) : std::nullopt;
}

std::vector<Transfers> parse_disks(std::string_view diskstats) {
  constexpr int64_t kSectorBytes = 512;  // Whatever the disk's own.
  std::vector<Transfers> disks;
  for (std::string_view line : split(diskstats, '\n')) {
    take_word(line);
    take_word(line);
    const std::string_view name = take_word(line);
    if (const auto sectors = columns(line, {2, 6}))
      disks.push_back({std::string(name), (*sectors)[0] * kSectorBytes, (*sectors)[1] * kSectorBytes});
  }
  return disks;
}

std::vector<Transfers> parse_interfaces(std::string_view net_dev) {
  std::vector<Transfers> interfaces;
  for (const std::string_view line : split(net_dev, '\n')) {
    const size_t colon = line.rfind(':');
    if (colon == std::string_view::npos) continue;
    if (const auto bytes = columns(line.substr(colon + 1), {0, 8}))
      interfaces.push_back({std::string(trim(line.substr(0, colon))), (*bytes)[0], (*bytes)[1]});
  }
  return interfaces;
}

}  // namespace glassine::recorder::proc
