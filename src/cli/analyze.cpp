#include <filesystem>

#include "base/atomic_file.h"
#include "base/fail.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/reader.h"
#include "profiler/export/cluster_tables.h"
#include "profiler/export/page.h"
#include "profiler/export/rank_folder.h"
#include "profiler/export/summary_formats.h"
#include "profiler/import/vendor_folder.h"
#include "profiler/in_place.h"

namespace glassine::cli {
namespace {

namespace fs = std::filesystem;

// Tables that lack rows for the same reason on the same ranks share a line.
std::string describe_gaps(const std::map<profiler::Gap, profiler::NumberSet>& gaps,
                          const profiler::NumberSet& all_ranks) {
  std::map<std::pair<std::string_view, std::string>, std::string> lines;
  for (const auto& [gap, ranks] : gaps) {
    std::string& files = lines[{gap.reason, ranks.text()}];
    files += (files.empty() ? "" : ", ") + gap.file;
  }
  std::string text;
  for (const auto& [key, files] : lines)
    text += fmt::format("\n{}{}:\n  {}", files,
                        key.second == all_ranks.text() ? "" : " of rank " + key.second, key.first);
  return text;
}

profiler::NumberSet other_ranks_in(const fs::path& folder, const profiler::NumberSet& written) {
  profiler::NumberSet others;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    const std::optional<int32_t> rank = profiler::rank_in_name(name);
    if (rank && name == profiler::rank_folder_name(*rank) && !written.contains(*rank))
      others.add(*rank, *rank);
  }
  return others;
}

void check_summary_is_ours(const fs::path& file) {
  std::error_code absent;
  if (fs::exists(file, absent) &&
      (!fs::is_regular_file(file) || !read_file(file, 64).starts_with("{\"format\": ")))
    fail(ErrorKind::io,
         fmt::format("'{}' is not a summary of Glassine's; choose another folder with -o", file.native()));
}

void check_cluster_folder(const fs::path& output, const profiler::Session& session) {
  if (const std::string folder = output / profiler::ClusterTables::kFolder; session.reads_from(folder))
    fail(ErrorKind::io,
         fmt::format("'{}' is an input, and would be overwritten; choose another folder with -o", folder));
  profiler::ClusterTables::check_is_ours(output);
}

int analyze_in_place(const AnalyzeOptions& options) {
  constexpr size_t kMostListed = 8;
  Reader reader(options, profiler::Depth::full);
  profiler::InPlaceChoices choices{.types = profiler::export_types_named(options.types),
                                   .is_pretty = options.pretty};
  if (!options.simplification.empty()) choices.simplifies = options.simplification == "on";
  const std::vector<std::string> folders =
      profiler::analyse_in_place(reader.request(), choices, reader.warnings());
  reader.finish();
  std::string message = "wrote the tables into";
  for (size_t index = 0; index < std::min(folders.size(), kMostListed); ++index)
    message += '\n' + folders[index] + '/';
  if (folders.size() > kMostListed) message += fmt::format("\nand {} more", folders.size() - kMostListed);
  tell(message);
  return 0;
}

}  // namespace

int analyze(const AnalyzeOptions& options) {
  if (options.in_place) return analyze_in_place(options);
  if (options.output.empty())
    fail(ErrorKind::value,
         "--output is required: name a folder with -o, or write beside the captures with --in-place\n"
         "See 'glassine analyze --help'.");
  const profiler::ExportTypes types =
      profiler::export_types_named(options.types).value_or(profiler::ExportTypes());
  const fs::path output = options.output, summary_file = output / "summary.json";
  const fs::path report_file = output / profiler::kReportFile;
  check_summary_is_ours(summary_file);
  profiler::check_page_is_ours(report_file);
  Reader reader(options, profiler::Depth::full);
  profiler::Summary summary{.path = reader.session().path()};
  const bool is_cluster = reader.session().rank_count() > 1 && !options.without_tables;
  if (is_cluster) check_cluster_folder(output, reader.session());

  Replacement replacement;
  profiler::ClusterTables cluster;
  std::map<profiler::Gap, profiler::NumberSet> gaps;
  profiler::NumberSet ranks;
  reader.session().for_each_rank([&](const profiler::Trace& trace) {
    const std::string folder = output / profiler::rank_folder_name(trace.rank());
    if (!options.without_tables && reader.session().reads_from(folder))
      fail(ErrorKind::io,
           fmt::format("'{}' is an input, and would be overwritten; choose another folder with -o", folder));
    if (is_cluster) cluster.add(trace);
    summary.add(trace, {profiler::Scope::report, reader.peaks(), reader.threads()});
    ranks.add(trace.rank(), trace.rank());
    if (options.without_tables) return;
    const auto begin_file = [&](std::string_view name) { reader.set_note(fmt::format("writing {}", name)); };
    for (const profiler::Gap& gap : profiler::write_rank_folder(trace, folder, types, begin_file))
      gaps[gap].add(trace.rank(), trace.rank());
  });
  summary.finish(reader.warnings());
  make_folders(output);
  profiler::write_text_file(summary_file,
                            [&](profiler::TextBuffer& out) { profiler::write_summary_json(summary, out); });
  profiler::write_text_file(report_file, [&](profiler::TextBuffer& out) {
    profiler::write_report_page(summary.diagnosis, summary.path, summary.warnings, out);
  });
  if (is_cluster) cluster.write(summary.diagnosis, output);
  replacement.commit();
  reader.finish();
  if (options.without_tables) {
    tell(fmt::format("wrote the summary and the report:\n{}\n{}", summary_file.native(),
                     report_file.native()));
    return 0;
  }

  if (const profiler::NumberSet others = other_ranks_in(output, ranks); !others.empty()) {
    tell(
        fmt::format("warning: '{}' also holds earlier folders, of rank {}.\nIf they are another job's, "
                    "delete them, or tools will mix the two.",
                    output.native(), others.text()));
  }
  if (!gaps.empty()) tell("these tables are missing or empty:" + describe_gaps(gaps, ranks));
  const std::string folder =
      summary.ranks.size() == 1 ? profiler::rank_folder_name(summary.ranks.front().rank) : "rank_*_ascend_pt";
  tell(fmt::format("wrote the tables of rank{} {}, the summary and the report:\n{}/\n{}{}\n{}",
                   summary.ranks.size() == 1 ? "" : "s", ranks.text(),
                   (output / folder / "ASCEND_PROFILER_OUTPUT").native(),
                   is_cluster ? (output / profiler::ClusterTables::kFolder).native() + "/\n" : "",
                   summary_file.native(), report_file.native()));
  return 0;
}

}  // namespace glassine::cli
