#include "base/fail.h"
#include "base/numbers.h"
#include "cli/console.h"
#include "cli/reader.h"
#include "profiler/export/comparison_formats.h"
#include "profiler/export/page.h"

namespace glassine::cli {
namespace {

// A bare 0.05 could mean 5% or 0.05%, so the sign is required.
double share_of(std::string_view text, std::string_view flag) {
  const std::optional<double> percent =
      text.ends_with('%') ? parse_real(text.substr(0, text.size() - 1)) : std::nullopt;
  if (!percent || *percent < 0)
    fail(ErrorKind::value, fmt::format("{}: got '{}', wanted a percentage such as 5%", flag, text));
  return *percent / 100;
}

struct Side {
  profiler::Diagnosis diagnosis;
  std::string path;
  bool has_loss = false;
};

Side read_side(InputOptions options, const std::string& path, const std::string& capture) {
  options.path = path;
  options.capture = capture;
  Reader reader(options, profiler::Depth::summary);
  Side side{.path = reader.session().path()};
  reader.session().for_each_rank([&](const profiler::Trace& trace) {
    side.diagnosis.add(
        profiler::digest(trace, {.scope = profiler::Scope::comparison, .threads = reader.threads()}));
    side.has_loss |= !trace.losses.empty();
  });
  reader.finish();
  return side;
}

}  // namespace

int compare(const CompareOptions& options) {
  const double tolerance = share_of(options.same_within, "--same-within");
  const double gate = options.fail_over.empty() ? NAN : share_of(options.fail_over, "--fail-over");
  if (!options.page.empty()) profiler::check_page_is_ours(options.page);
  const Side base = read_side(options, options.path, options.capture),
             next = read_side(options, options.new_path, options.new_capture);
  // A gate that is tighter than the tolerance must not fail runs that are called the same.
  profiler::Comparison result =
      profiler::compare(base.diagnosis, base.path, next.diagnosis, next.path, std::fmin(tolerance, gate));
  for (const auto& [label, side] : {std::pair("BASE", &base), std::pair("NEW", &next)}) {
    if (side->has_loss)
      result.notes.push_back(fmt::format("{} has lost events, so its figures may be too low.", label));
  }
  if (!options.page.empty())
    profiler::write_text_file(
        options.page, [&](profiler::TextBuffer& out) { profiler::write_comparison_page(result, out); });

  profiler::TextBuffer out(print_result);
  if (options.format == "json") {
    profiler::write_comparison_json(result, out);
  } else {
    out.add(options.format == "markdown" ? profiler::comparison_markdown(result)
                                         : profiler::comparison_text(result));
  }
  out.flush();
  if (std::isnan(gate)) return 0;
  if (result.verdict == "incomparable")
    fail(ErrorKind::value, "--fail-over cannot judge incomparable runs: " + result.reason);
  if (!result.is_slower_by(gate)) return 0;
  tell(fmt::format("NEW is over {} slower than BASE", options.fail_over));
  return 1;
}

}  // namespace glassine::cli
