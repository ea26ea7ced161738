#include "recorder/host_meter.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <memory>

#include "base/files.h"
#include "base/numbers.h"
#include "recorder/host_proc.h"

namespace glassine::recorder {
namespace {

using enum HostFigure;

constexpr int64_t kSearchPeriodNs = 100'000'000;
constexpr int64_t kSamplesKept = 100;

std::vector<int> numbered_entries(const std::string& path) {
  std::vector<int> numbers;
  DIR* folder = ::opendir(path.c_str());
  if (folder == nullptr) return numbers;
  const std::shared_ptr<DIR> closer(folder, ::closedir);
  for (const dirent* entry = ::readdir(folder); entry != nullptr; entry = ::readdir(folder)) {
    if (const std::optional<int64_t> number = parse_integer(entry->d_name))
      numbers.push_back(static_cast<int>(*number));
  }
  return numbers;
}

// The clock counts ns, where /proc has ticks of half a sample's length.
std::optional<int64_t> cpu_ns_of(int pid) {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(pid, &clock) != 0 || ::clock_gettime(clock, &time) != 0) return std::nullopt;
  return time.tv_sec * int64_t{1'000'000'000} + time.tv_nsec;
}

int64_t source_named(const std::string& name) { return static_cast<int64_t>(std::hash<std::string>()(name)); }

}  // namespace

HostSample HostMeter::measure(int64_t now_ns) {
  sample_ = {};
  per_second_ = 1e9 / static_cast<double>(std::max<int64_t>(now_ns - measured_ns_, 1));
  measured_ns_ = now_ns;
  if (target_.with_descendants && (samples_ == 0 || now_ns - searched_ns_ >= kSearchPeriodNs)) {
    searched_ns_ = now_ns;
    find_descendants();
  }
  is_of_job_[target_.pid] = true;
  for (const auto& [pid, is_of_job] : is_of_job_) {
    if (is_of_job) measure_process(pid);
  }
  measure_system();
  measure_devices();
  // A failed read must not make an old source look new, so the totals of those that are gone stay a while.
  std::erase_if(totals_, [this](const auto& entry) { return entry.second.sample + kSamplesKept < samples_; });
  ++samples_;
  return sample_;
}

bool HostMeter::wants(HostKind kind) const { return std::ranges::count(target_.kinds, kind) > 0; }

// Empty if it is missing, as when a process has just ended. The text holds until the next call.
std::string_view HostMeter::read(const std::string& path) {
  const Descriptor file(::open((target_.root + path).c_str(), O_RDONLY | O_CLOEXEC));
  size_t filled = 0;
  for (ssize_t count = file.get() < 0 ? 0 : 1; count > 0;) {
    if (filled == text_.size()) text_.resize(2 * filled + 4096);
    count = ::read(file.get(), text_.data() + filled, text_.size() - filled);
    filled += std::max<ssize_t>(count, 0);
  }
  return {text_.data(), filled};
}

// Only new processes are read. One that is known to be the job's stays so when its parent ends.
void HostMeter::find_descendants() {
  std::map<int, bool> found{{target_.pid, true}};
  std::map<int, int> new_parents;
  for (const int pid : numbered_entries(target_.root + "/proc")) {
    if (const auto known = is_of_job_.find(pid); known != is_of_job_.end()) {
      found.insert(*known);
    } else if (const auto stat = proc::parse_process_stat(read(fmt::format("/proc/{}/stat", pid)))) {
      found.emplace(pid, false);
      new_parents[pid] = static_cast<int>(stat->parent);
    }
  }
  // Ids wrap round, so a child may come before its parent.
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (const auto& [pid, parent] : new_parents) {
      if (!found[pid] && found.contains(parent) && found[parent]) has_grown = found[pid] = true;
    }
  }
  is_of_job_ = std::move(found);
}

void HostMeter::measure_process(int pid) {
  const std::string folder = fmt::format("/proc/{}/", pid);
  if (wants(HostKind::cpu)) {
    std::optional<int64_t> cpu_ns = target_.root.empty() ? cpu_ns_of(pid) : std::nullopt;
    if (const auto stat = cpu_ns ? std::nullopt : proc::parse_process_stat(read(folder + "stat")))
      cpu_ns = stat->cpu_ticks * (1'000'000'000 / ::sysconf(_SC_CLK_TCK));
    add_growth(job_cpu, pid, cpu_ns, per_second_ * 100 / 1e9);
  }
  if (wants(HostKind::mem)) {
    // A process that has ended, and has not been waited for, shows none.
    if (const int64_t pages = proc::parse_column(read(folder + "statm"), 1).value_or(0); pages > 0)
      add(job_resident, static_cast<double>(pages) * static_cast<double>(::sysconf(_SC_PAGESIZE)));
  }
  if (wants(HostKind::osrt)) {
    if (const auto stat = proc::parse_process_stat(read(folder + "stat"))) {
      add_growth(minor_faults, pid, stat->minor_faults);
      add_growth(major_faults, pid, stat->major_faults);
    }
  }
  if (wants(HostKind::osrt) || wants(HostKind::disk)) measure_threads(pid);
}

// A process's own `io` takes in its children's when they end, which would count those twice.
void HostMeter::measure_threads(int pid) {
  for (const int thread : numbered_entries(fmt::format("{}/proc/{}/task", target_.root, pid))) {
    const std::string folder = fmt::format("/proc/{}/task/{}/", pid, thread);
    if (wants(HostKind::disk)) {
      const std::string_view io = read(folder + "io");
      add_growth(job_read, thread, proc::parse_keyed(io, "read_bytes"), per_second_);
      add_growth(job_written, thread, proc::parse_keyed(io, "write_bytes"), per_second_);
    }
    // The sampler's own waking is none of the job's doing.
    if (!wants(HostKind::osrt) || (samples_ > 0 && thread == ::gettid() && thread != pid)) continue;
    const std::string_view status = read(folder + "status");
    add_growth(voluntary_switches, thread, proc::parse_keyed(status, "voluntary_ctxt_switches"));
    add_growth(involuntary_switches, thread, proc::parse_keyed(status, "nonvoluntary_ctxt_switches"));
    add_growth(run_queue_wait, thread, proc::parse_column(read(folder + "schedstat"), 1), 1e-3);
  }
}

void HostMeter::measure_system() {
  if (const auto ticks = wants(HostKind::cpu) ? proc::parse_cpu_ticks(read("/proc/stat")) : std::nullopt) {
    add_growth(system_cpu, 0, ticks->busy);
    add_growth(system_io_wait, 0, ticks->io_wait);
    std::optional<double>& busy = sample_[static_cast<size_t>(system_cpu)];
    std::optional<double>& waiting = sample_[static_cast<size_t>(system_io_wait)];
    const double all = busy.value_or(0) + waiting.value_or(0) +
                       static_cast<double>(std::max<int64_t>(ticks->idle - idle_ticks_, 0));
    idle_ticks_ = ticks->idle;
    for (std::optional<double>* share : {&busy, &waiting})
      *share = *share && all > 0 ? std::optional(**share * 100 / all) : std::nullopt;
  }
  if (wants(HostKind::mem)) {
    const std::string_view memory = read("/proc/meminfo");
    const auto total = proc::parse_keyed(memory, "MemTotal"),
               available = proc::parse_keyed(memory, "MemAvailable");
    if (total && available) add(system_used, *total - *available);
    add(system_available, available);
  }
}

void HostMeter::measure_devices() {
  if (wants(HostKind::disk)) {
    for (const proc::Transfers& disk : proc::parse_disks(read("/proc/diskstats"))) {
      // Partitions, loops and RAID sets would repeat the traffic of the disks below them.
      const auto [entry, is_new] = is_hardware_.try_emplace(disk.name);
      if (is_new)
        entry->second =
            ::access(fmt::format("{}/sys/block/{}/device", target_.root, disk.name).c_str(), F_OK) == 0;
      if (!entry->second) continue;
      add_growth(system_read, source_named(disk.name), disk.in, per_second_);
      add_growth(system_written, source_named(disk.name), disk.out, per_second_);
    }
  }
  if (wants(HostKind::network)) {
    // The job's, which may have a network namespace of its own.
    for (const proc::Transfers& link :
         proc::parse_interfaces(read(fmt::format("/proc/{}/net/dev", target_.pid)))) {
      add_growth(link.name == "lo" ? loopback : received, source_named(link.name), link.in, per_second_);
      if (link.name != "lo") add_growth(sent, source_named(link.name), link.out, per_second_);
    }
  }
}

void HostMeter::add(HostFigure figure, std::optional<double> amount) {
  std::optional<double>& sum = sample_[static_cast<size_t>(figure)];
  if (amount) sum = sum.value_or(0) + *amount;
}

// A source that appears after the first sample began since, so all of its total is growth.
void HostMeter::add_growth(HostFigure figure, int64_t source, std::optional<int64_t> total, double scale) {
  if (!total) return;
  Total& before = totals_[{figure, source}];
  if (samples_ > 0) add(figure, static_cast<double>(std::max<int64_t>(*total - before.value, 0)) * scale);
  before = {*total, samples_};
}

}  // namespace glassine::recorder
