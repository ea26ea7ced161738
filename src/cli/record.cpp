#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/fail.h"
#include "base/permissions.h"
#include "base/text.h"
#include "cli/child.h"
#include "cli/console.h"
#include "cli/host_log.h"
#include "cli/python_hook.h"
#include "cli/reader.h"
#include "profiler/export/msprof_folder.h"
#include "profiler/export/page.h"
#include "recorder/format.h"

namespace glassine::cli {
namespace {

namespace fs = std::filesystem;

std::string listing(const profiler::WrittenFiles& written) {
  std::string text = written.folder + '/';
  for (const std::string& name : written.names) text += "\n  " + name;
  return text;
}

void warn_of_failed_export(const std::exception& error, const fs::path& folder, profiler::ExportTypes types) {
  tell(fmt::format(
      "warning: not all tables were written: {}\nWhat was recorded is kept. To write them later, run:\n"
      "glassine analyze --in-place {}{}",
      error.what(), shell_quoted(fs::absolute(folder).native()),
      !types.database ? ""
      : types.text    ? " --type text,db"
                      : " --type db"));
}

// The ranks that the report shows, with what their readers warned of.
struct Job {
  profiler::Diagnosis diagnosis;
  profiler::Warnings warnings;
};

// Only the last folder's files are listed, since a job may have many ranks.
void export_tables(const fs::path& folder, profiler::ExportTypes types, bool is_only, bool is_last,
                   Job& job) {
  Reader reader({.path = folder}, profiler::Depth::full);
  std::string message;
  reader.session().for_each_rank([&](const profiler::Trace& trace) {
    reader.set_note("writing the tables");
    const profiler::WrittenFiles written = profiler::write_msprof_output(trace, folder, types);
    message = fmt::format("recorded {} event{}{}; the tables and the timeline are in\n{}",
                          format_count(trace.events), trace.events == 1 ? "" : "s",
                          is_only ? "" : fmt::format(" of {}, rank {}", trace.origin.producer, trace.rank()),
                          is_last ? listing(written) : written.folder + '/');
    // Of a rank's several recordings, the report shows the first.
    if (std::ranges::count(job.diagnosis.ranks, trace.rank(), &profiler::RankDigest::rank) == 0)
      job.diagnosis.add(
          profiler::digest(trace, {.scope = profiler::Scope::report, .threads = reader.threads()}));
  });
  reader.finish();
  for (const profiler::Warning& warning : reader.warnings().list())
    job.warnings.raise(warning, warning.where("\n"), warning.count);
  tell(message);
}

void export_report(Job& job, const std::vector<fs::path>& folders) {
  if (job.diagnosis.ranks.empty()) return;
  const fs::path& first = folders.front();
  const std::string file = first / profiler::kReportFile,
                    run = folders.size() == 1 ? first : fs::absolute(first).parent_path();
  try {
    job.diagnosis.finish();
    profiler::write_text_file(file, [&](profiler::TextBuffer& out) {
      profiler::write_report_page(job.diagnosis, run, job.warnings.list(), out);
    });
    const std::vector<profiler::Finding>& findings = job.diagnosis.findings;
    tell(fmt::format("the report has {}\n{}",
                     findings.empty() ? "no finding:"
                                      : fmt::format("{} finding{}; the first is \"{}\":", findings.size(),
                                                    findings.size() == 1 ? "" : "s", findings.front().title),
                     file));
  } catch (const std::exception& error) {
    tell(fmt::format(
        "warning: the report was not written: {}\nTo write it later, run:\nglassine analyze {} -o DIR",
        error.what(), shell_quoted(run)));
  }
}

void export_host_tables(const HostLog& host, const RunFolder& run) {
  if (host.empty()) return;
  try {
    const fs::path folder = run.subfolder(profiler::kMsprofOutput);
    tell("the host's samples are in\n" + listing({folder.lexically_normal(), host.write(folder)}));
  } catch (const std::exception& error) {
    tell(fmt::format("warning: the host's samples are lost: {}", error.what()));
  }
}

void tell_of_nothing(const RecordOptions& options, const std::string& program, const Ending& ending) {
  tell(fmt::format("'{}' recorded nothing, so there are no tables of operators.\n{}", program,
                   options.steps || options.delay || options.duration
                       ? "Check that it computes within the window of --steps, --delay and --duration."
                   : ending.signal != 0
                       ? "Other frameworks keep their events in memory until the window ends."
                       : "Events come from Glassine, and from PyTorch, JAX and MindSpore in a Python that\n"
                         "keeps PYTHONPATH: add to that variable, and leave out -E, -I and -S.\n"
                         "A MindSpore script must call a Cell or a jit function."));
}

}  // namespace

int record(const RecordOptions& options) {
  const RecordPlan plan = plan_recording(options);
  const RunFolder run(plan.output);
  std::optional<PythonHook> hook(run);
  const int64_t start_ns = monotonic_ns();
  // Absolute, because the program may change its working folder.
  ::setenv(recorder::format::kFolderVariable,
           fs::absolute(run.path() / recorder::format::kCaptureSubfolder).c_str(), 1);
  ::setenv(recorder::format::kOptionsVariable, plan.capture_options(start_ns).c_str(), 1);
  HostLog host(plan, start_ns);
  const Ending ending = run_child(plan.command, [&](int pid) { host.start(pid); }, [&] { host.stop(); });

  // From here on, nothing may replace the program's status.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const std::string& program = plan.command.front();
  if (ending.signal != 0) {
    tell(fmt::format("'{}' was ended by signal {} ({})", program, ending.signal, ::strsignal(ending.signal)));
  }
  std::vector<fs::path> folders;
  try {
    if (hook->collect() && !options.duration && !options.steps && !options.delay)
      tell(
          "no model ran, so there are no steps, and at most 10 s were recorded.\nChoose another time with "
          "--delay and --duration.");
    hook.reset();
    folders = run.separate_ranks();
    if (folders.empty()) tell_of_nothing(options, program, ending);
  } catch (const std::exception& error) {
    warn_of_failed_export(error, run.path(), plan.types);
  }
  export_host_tables(host, run);
  Job job;
  for (const fs::path& folder : folders) {
    try {
      export_tables(folder, plan.types, folders.size() == 1, &folder == &folders.back(), job);
    } catch (const std::exception& error) {
      warn_of_failed_export(error, folder, plan.types);
    }
  }
  export_report(job, folders);
  return ending.status;
}

}  // namespace glassine::cli
