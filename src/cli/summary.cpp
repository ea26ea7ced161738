#include "cli/console.h"
#include "cli/reader.h"
#include "profiler/export/summary_formats.h"

namespace glassine::cli {

int summary(const SummaryOptions& options) {
  Reader reader(options, profiler::Depth::summary);
  profiler::Summary result{.path = reader.session().path()};
  reader.session().for_each_rank([&](const profiler::Trace& trace) {
    result.add(trace, {profiler::Scope::findings, reader.peaks(), reader.threads()});
  });
  result.finish(reader.warnings());
  reader.finish();
  profiler::TextBuffer out(print_result);
  if (options.json) {
    profiler::write_summary_json(result, out);
  } else {
    out.add(profiler::summary_text(result));
  }
  out.flush();
  return 0;
}

}  // namespace glassine::cli
