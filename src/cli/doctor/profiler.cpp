#include <cstdlib>

#include "base/atomic_file.h"
#include "base/fail.h"
#include "base/text.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/trial.h"

namespace glassine::cli {
namespace {

// Kernels of 10.5 and 20.25 us.
constexpr std::string_view kTwoKernels = R"({"traceEvents": [
{"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": 100, "dur": 10.5, "args": {"stream": 7}},
{"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": 200, "dur": 20.25, "args": {"stream": 7}}
]})";
constexpr std::string_view kTheirTotal = "total=30750";

}  // namespace

Check check_profiler(const std::filesystem::path& command, double seconds) {
  const char* temporary = std::getenv("TMPDIR");
  const std::filesystem::path folder = temporary != nullptr && *temporary != '\0' ? temporary : "/tmp";
  Trial query;
  try {
    AtomicFile trace(folder / "trace.json");  // Never committed.
    trace.write(kTwoKernels);
    query = try_program({command, "query", std::filesystem::absolute(trace.draft()),
                         "SELECT 'total=' || sum(total_ns) AS answer FROM kernel_totals", "--csv"},
                        seconds);
  } catch (const Error& error) {
    return {"profiler", Status::warning, fmt::format("not tried: {}", split(error.what(), ';').front()),
            "Set TMPDIR to a folder that you can write."};
  }
  if (query.ended_well() && trim(query.output).ends_with(kTheirTotal))
    return {"profiler", Status::ok, "reads a trace and sums its kernels rightly"};
  return {"profiler", Status::failed,
          "`glassine query` on a trace of two kernels failed: " +
              (query.ended_well()
                   ? fmt::format("got '{}', wanted '{}'", after_last(trim(query.output), "\n"), kTheirTotal)
                   : query.failure()),
          query.remedy("Install the command anew, with the libraries that it was built against.")};
}

}  // namespace glassine::cli
