#include "profiler/export/msprof_folder.h"

#include <fmt/core.h>

#include <ctime>

#include "base/output_folders.h"
#include "base/run_names.h"
#include "profiler/export/chrome_trace.h"
#include "profiler/export/csv.h"
#include "profiler/export/vendor_tables.h"

namespace glassine::profiler {

WrittenFiles write_msprof_output(const Trace& trace, const std::string& run_folder) {
  WrittenFiles written{.folder = make_folders_within(run_folder, "mindstudio_profiler_output")};
  const auto path = [&](const std::string& name) {
    return written.folder + '/' + written.names.emplace_back(name);
  };
  const std::string stamp = time_stamp(std::time(nullptr));

  // The smallest file comes first, so that a nearly full disk still gets it.
  write_csv(op_statistic_table(trace), path(fmt::format("op_statistic_{}.csv", stamp)));
  const StepIndex steps(trace);
  write_csv(op_summary_table(trace, steps), path(fmt::format("op_summary_{}.csv", stamp)));
  write_csv(kernel_details_table(trace, steps), path("kernel_details.csv"));
  write_chrome_trace(trace, path(fmt::format("msprof_{}.json", stamp)));
  return written;
}

}  // namespace glassine::profiler
