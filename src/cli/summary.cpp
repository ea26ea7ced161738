#include "cli/commands.h"
#include "cli/console.h"
#include "glassine/error.h"
#include "profiler/export/summary_formats.h"
#include "profiler/import/runs.h"

namespace glassine::cli {

int summary(const SummaryOptions& options) {
  profiler::Warnings warnings;
  profiler::Summary result;
  try {
    const profiler::Run run = profiler::newest_run(options.path, warnings);
    result.path = run.path;
    result.ranks.push_back(profiler::summarize(profiler::load(run, warnings)));
  } catch (const Error&) {
    tell_warnings(warnings);  // They may be the reason, such as a folder that could not be listed.
    throw;
  }
  result.warnings = warnings.list();
  tell_warnings(warnings);
  print_result(options.json ? profiler::summary_json(result) : profiler::summary_text(result));
  return 0;
}

}  // namespace glassine::cli
