// Analyses and exporters, on a worked example and on a vendor's own files.
#include <cmath>
#include <cstdlib>

#include "base/text.h"
#include "profiler/analysis/summary.h"
#include "profiler/export/csv.h"
#include "profiler/export/text_buffer.h"
#include "profiler/export/vendor_tables.h"
#include "scratch.h"

namespace glassine::profiler {
namespace {

// time        0    100  200  300  400  500  600  700  800  900  1000
// thread 0    [jit step---------------------]         [add-]
//             [compile--]    [matmul---]
// thread 1                        [add------]    [allreduce]    [copy]
// steps       [0----------------------------)[1------------)
Trace worked_example() {
  Trace trace;
  trace.tracks.resize(2);
  const auto add = [&](uint32_t track, SpanKind kind, const char* type, const char* name, int64_t start,
                       int64_t end) {
    trace.spans.push_back(
        {start, end - start, trace.strings.intern(name), trace.strings.intern(type), track, 0, kind});
  };
  add(0, SpanKind::host, "compile", "graph", 0, 200);
  add(0, SpanKind::compute, "matmul", "dense", 300, 500);
  add(0, SpanKind::host, "jit", "step", 0, 600);
  add(0, SpanKind::compute, "add", "add", 800, 900);
  add(1, SpanKind::compute, "add", "add", 400, 600);
  add(1, SpanKind::communication, "allreduce", "allreduce", 700, 900);
  add(1, SpanKind::memory, "copy", "copy", 1000, 1100);
  trace.spans.sort();
  trace.steps = {{0, 0, 600}, {1, 600, 900}};
  return trace;
}

using Numbers = std::vector<int64_t>;

Numbers parts(const TimeSplit& split) {
  return {split.duration_ns, split.kernels_ns, split.compile_ns, split.other_ns};
}

TEST(Analyses, DeviceTimesAreUnions) {
  const std::vector<DeviceTimes> devices = device_times(worked_example());
  ASSERT_EQ(devices.size(), 1U);
  const DeviceTimes& times = devices[0];
  EXPECT_EQ(
      (Numbers{times.span_ns, times.compute_ns, times.communication_ns, times.overlap_ns, times.idle_ns}),
      (Numbers{800, 400, 200, 100, 200}));
}

TEST(Analyses, StepsSplitIntoKernelsCompilingAndTheRest) {
  const StepTimes times = step_times(worked_example());
  EXPECT_EQ(parts(times.slowest.split), (Numbers{600, 300, 200, 100}));
  EXPECT_EQ(parts(times.median.split), (Numbers{300, 200, 0, 100}));
  EXPECT_EQ(parts(times.all_steps), (Numbers{900, 500, 200, 200}));
  EXPECT_EQ(parts(times.whole), (Numbers{1100, 600, 200, 300}));
  EXPECT_EQ(times.mean_ns, 450);
}

TEST(Analyses, SelfTimeLeavesOutOnlyTheSameThreadsChildren) {
  const std::vector<HostWork> rows = host_work(worked_example());
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_EQ(rows[0].name, "step");
  EXPECT_EQ((Numbers{rows[0].durations.total_ns, rows[0].self_ns, rows[1].self_ns}),
            (Numbers{600, 200, 200}));
}

TEST(Analyses, LaunchesLeaveOutCopiesAndKnowTheirStep) {
  Numbers waits, steps;
  for (const Launch& launch : launches(worked_example())) {
    waits.push_back(launch.wait_ns);
    steps.push_back(launch.step.value_or(-1));
  }
  EXPECT_EQ(waits, (Numbers{0, 0, 100, 0}));
  EXPECT_EQ(steps, (Numbers{0, 0, 1, 1}));
}

TEST(Analyses, AnEmptyTraceGivesEmptyTables) {
  const RankSummary summary = summarize(Trace{});
  EXPECT_TRUE(summary.devices.empty() && summary.kernels.empty() && summary.host.empty());
  EXPECT_EQ(parts(summary.times.whole), (Numbers{0, 0, 0, 0}));
}

using Csv = ScratchTest;

TEST_F(Csv, OpStatisticOfTheWorkedExample) {
  write_csv(op_statistic_table(op_type_totals(worked_example())), folder() + "/table.csv");
  EXPECT_EQ(
      read_file(folder() + "/table.csv"),
      "Device_id,OP Type,Core Type,Count,Total Time(us),Min Time(us),Avg Time(us),Max Time(us),Ratio(%)\n"
      "0,add,N/A,2,0.300,0.100,0.150,0.200,60.000\n"
      "0,matmul,N/A,1,0.200,0.200,0.200,0.200,40.000\n");
}

TEST_F(Csv, TextStaysTextAndTimesKeepEveryDigit) {
  const std::vector<Cell> cells{
      "=1+1", " @a", "-x,\"y\"", "a+b", int64_t{-5}, Duration{-7}, Timestamp{1736408883688177930}};
  write_csv({cells.size(), {{"cell", [&](size_t row) { return cells[row]; }}}}, folder() + "/table.csv");
  EXPECT_EQ(read_file(folder() + "/table.csv"),
            "cell\n'=1+1\n' @a\n\"'-x,\"\"y\"\"\"\na+b\n-5\n-0.007\n1736408883688177.930\t\n");
}

TEST(Json, StringsAreValidWhateverTheBytes) {
  EXPECT_EQ(json_string("é\"\\\n\xff"), R"("é\"\\\u000a\ufffd")");
}

using Rows = std::vector<std::vector<std::string_view>>;

// The rows below the header. No column that is read here is quoted.
Rows rows_of(std::string_view csv) {
  Rows rows;
  for (const std::string_view line : split(csv.substr(csv.find('\n') + 1), '\n')) {
    if (!line.empty()) rows.push_back(split(line, ','));
  }
  return rows;
}

double number(std::string_view cell) { return std::stod(std::string(cell)); }

TEST(VendorFiles, OurFormulasGiveTorchNpusFigures) {
  const char* corpus = std::getenv("GLASSINE_CORPUS");
  const std::string folder =
      std::string(corpus != nullptr ? corpus : GLASSINE_SOURCE_DIR "/../shared/corpus") +
      "/ascend/pt_text_level1/rank0_ascend_pt/ASCEND_PROFILER_OUTPUT/";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "no corpus at " << folder << "; set GLASSINE_CORPUS";
  const std::string details = read_file(folder + "kernel_details.csv");
  const std::string statistic = read_file(folder + "op_statistic.csv");

  Trace trace;
  trace.tracks.resize(1);
  const Rows kernels = rows_of(details);
  for (const auto& row : kernels) {
    const std::vector<std::string_view> start = split(row[8], '.');
    trace.details.push_back({.core = trace.strings.intern(row[7])});
    trace.spans.push_back({.start_ns = std::stoll(std::string(start[0]).append(start[1])),
                           .duration_ns = std::llround(number(row[9]) * 1000),
                           .type = trace.strings.intern(row[5]),
                           .detail = static_cast<uint32_t>(trace.details.size() - 1),
                           .kind = row[7] == "HCCL" ? SpanKind::communication : SpanKind::compute});
  }

  // The vendor rounds each kernel's times to the nanosecond after it has computed these.
  const std::vector<Launch> ours = launches(trace);
  ASSERT_EQ(ours.size(), kernels.size());
  for (size_t row = 0; row < ours.size(); ++row) {
    EXPECT_NEAR(static_cast<double>(ours[row].wait_ns) / 1000, number(kernels[row][10]), 0.003) << row;
  }
  const std::vector<OpTypeTotal> totals = op_type_totals(trace);
  const Rows theirs = rows_of(statistic);
  ASSERT_EQ(totals.size(), theirs.size());
  for (size_t row = 0; row < totals.size(); ++row) {
    EXPECT_EQ(totals[row].type, theirs[row][0]);
    EXPECT_EQ(totals[row].core, theirs[row][1]);
    EXPECT_EQ(totals[row].durations.count, number(theirs[row][2]));
    EXPECT_NEAR(static_cast<double>(totals[row].durations.total_ns) / 1000, number(theirs[row][3]), 0.03);
    EXPECT_NEAR(static_cast<double>(totals[row].durations.mean_ns()) / 1000, number(theirs[row][5]), 0.002);
    EXPECT_NEAR(100 * totals[row].share, number(theirs[row][7]), 0.001);
  }
}

}  // namespace
}  // namespace glassine::profiler
