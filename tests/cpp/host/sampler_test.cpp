#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>

#include "../profiler/scratch.h"
#include "recorder/host_meter.h"
#include "recorder/host_proc.h"
#include "recorder/host_sampler.h"

namespace glassine::recorder {
namespace {

using enum HostFigure;

const std::vector kAllKinds{HostKind::cpu, HostKind::mem, HostKind::disk, HostKind::network, HostKind::osrt};

TEST(Proc, ReadsAProcessWhateverItsName) {
  const auto stat = proc::parse_process_stat(
      "22698 (a) R 1 (b) R 22694 22694 17602 0 -1 4194304 103 5 7 9 20 30 40 50 20 0 1 0 39237 3133440 "
      "383\n");
  ASSERT_TRUE(stat);
  EXPECT_EQ(std::tuple(stat->parent, stat->minor_faults, stat->major_faults, stat->cpu_ticks),
            std::tuple(22694, 103, 7, 50));
}

TEST(Proc, KeysMatchWholeNames) {
  const char* text =
      "Name:\tVmRSS: 9\nnonvoluntary_ctxt_switches:\t7\nvoluntary_ctxt_switches:\t3\nVmRSS:\t  12 kB";
  EXPECT_EQ(proc::parse_keyed(text, "voluntary_ctxt_switches"), 3);
  EXPECT_EQ(proc::parse_keyed(text, "VmRSS"), 12288);
  EXPECT_EQ(proc::parse_keyed(text, "Vm"), std::nullopt);
}

TEST(Proc, CutOrForeignTextGivesNothing) {
  for (const char* text :
       {"", "\n", "cpu  1 2 3\ncpu0 4 5 6 7 8 9", "1 (a) R 1 2", "lo: 1 2", "key:", "key: x"}) {
    EXPECT_FALSE(proc::parse_cpu_ticks(text) || proc::parse_process_stat(text) ||
                 proc::parse_keyed(text, "key"));
    EXPECT_TRUE(proc::parse_disks(text).empty() && proc::parse_interfaces(text).empty());
  }
}

class Meter : public ScratchTest {
 protected:
  // Every total is a multiple of `n`.
  void put_process(int pid, int parent, int n) const {
    const std::string process = fmt::format("proc/{}/", pid),
                      thread = fmt::format("{}task/{}/", process, pid);
    put(process + "stat",
        fmt::format("{} (job) S {} 0 0 0 -1 0 {} 0 {} 0 {} {} 0 0", pid, parent, 9 * n, n, 30 * n, 20 * n));
    put(process + "statm", "765 100 399 5 0 123 0\n");
    put(thread + "io", fmt::format("rchar: 1\nread_bytes: {}\nwrite_bytes: {}\ncancelled_write_bytes: 1\n",
                                   400 * n, 800 * n));
    put(thread + "status",
        fmt::format("voluntary_ctxt_switches:\t{}\nnonvoluntary_ctxt_switches:\t{}\n", 5 * n, 2 * n));
    put(thread + "schedstat", fmt::format("151200 {} 2\n", 7000 * n));
  }

  void put_system(int n) const {
    put("proc/stat",
        fmt::format("cpu  {0} 0 {0} {1} {0} 0 0 0 {0} 0\ncpu0 1 1 1 1 1 1 1 1 1 1\n", 10 * n, 70 * n));
    put("proc/meminfo", "MemTotal:       1000 kB\nMemFree:        100 kB\nMemAvailable:   400 kB\n");
    put("proc/diskstats",
        fmt::format(" 254 0 vda 1 1 {0} 1 1 1 {1} 1 0 1 1\n 254 1 vda1 1 1 {0} 1 1 1 {1} 1 0 1 1\n", 2 * n,
                    6 * n));
    put("sys/block/vda/device", "");
    put("proc/50/net/dev", fmt::format("Inter-|   Receive |  Transmit\n face |bytes packets\n"
                                       "    lo: {0} 1 0 0 0 0 0 0 {0} 1 0 0 0 0 0 0\n"
                                       "  eth0:{1} 1 0 0 0 0 0 0 {2} 1 0 0 0 0 0 0\n",
                                       10 * n, 20 * n, 40 * n));
  }

  static std::optional<double> of(const HostSample& sample, HostFigure figure) {
    return sample[static_cast<size_t>(figure)];
  }
};

TEST_F(Meter, GivesTheGrowthOfTheJobsTree) {
  put_system(1);
  put_process(50, 1, 1);
  put_process(60, 1, 1);
  HostMeter meter({kAllKinds, 50, true, folder()});
  const HostSample first = meter.measure(1'000'000'000);
  EXPECT_EQ(of(first, system_used), 600 * 1024);
  EXPECT_EQ(of(first, job_cpu), std::nullopt);

  // Two seconds later the job has a child and a grandchild, and each of the three has grown by 1.
  put_system(2);
  put_process(50, 1, 2);
  put_process(60, 1, 9);
  put_process(70, 50, 1);
  put_process(7, 70, 1);
  const HostSample second = meter.measure(3'000'000'000);
  const std::map<HostFigure, double> expected{{job_cpu, 75},
                                              {system_cpu, 20},
                                              {system_io_wait, 10},
                                              {job_resident, 300 * ::getpagesize()},
                                              {system_used, 614400},
                                              {system_available, 409600},
                                              {job_read, 600},
                                              {job_written, 1200},
                                              {system_read, 512},
                                              {system_written, 1536},
                                              {received, 10},
                                              {sent, 20},
                                              {loopback, 5},
                                              {voluntary_switches, 15},
                                              {involuntary_switches, 6},
                                              {minor_faults, 27},
                                              {major_faults, 3},
                                              {run_queue_wait, 21}};
  for (const auto& [figure, value] : expected)
    EXPECT_NEAR(of(second, figure).value_or(-1), value, 1e-6)
        << kHostSeries[static_cast<size_t>(figure)].name;

  // The child ends, and its orphan goes on.
  std::filesystem::remove_all(folder() + "/proc/70");
  put_process(7, 1, 2);
  EXPECT_EQ(of(meter.measure(4'000'000'000), minor_faults), 9);
}

TEST_F(Meter, DoesWithoutProc) {
  HostMeter meter({kAllKinds, 50, true, folder()});
  meter.measure(1);
  EXPECT_EQ(meter.measure(2), HostSample());
}

TEST(HostSampler, CountsWhatHappensBetweenItsFirstAndLastSample) {
  constexpr size_t kPages = 200;
  const size_t bytes = kPages * ::getpagesize();
  std::map<std::string, double> sums;
  bool takes_signals = false;
  {
    const HostSampler sampler(
        {HostKind::osrt}, ::getpid(), false,
        [&](std::string_view group, std::string_view name, std::string_view unit, double value) {
          sums[fmt::format("{}/{}/{}", group, name, unit)] += value;
          sigset_t mask{};
          ::pthread_sigmask(SIG_BLOCK, nullptr, &mask);
          takes_signals |= sigismember(&mask, SIGINT) == 0;
        });
    void* pages = ::mmap(nullptr, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ::madvise(pages, bytes, MADV_NOHUGEPAGE);
    std::memset(pages, 1, bytes);
    ::munmap(pages, bytes);
  }
  EXPECT_GE(sums["osrt/Minor Page Faults/count"], kPages);
  for (const auto& [name, sum] : sums) EXPECT_TRUE(name.starts_with("osrt/")) << name;
  EXPECT_FALSE(takes_signals);
}

TEST(HostSampler, AForkedChildCanDestroyIt) {
  std::optional<HostSampler> sampler(std::in_place, kAllKinds, ::getpid(), true, [](const HostSample&) {});
  const pid_t child = ::fork();
  if (child == 0) {
    sampler.reset();
    ::_exit(7);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 7);
}

}  // namespace
}  // namespace glassine::recorder
