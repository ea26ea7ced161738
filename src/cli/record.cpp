#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/fail.h"
#include "base/files.h"
#include "base/run_names.h"
#include "base/text.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "profiler/export/msprof_folder.h"
#include "profiler/import/load.h"
#include "profiler/import/runs.h"
#include "recorder/format.h"

namespace glassine::cli {
namespace {

namespace fs = std::filesystem;

// A new PROF_* folder, which is removed again if it stays empty.
class RunFolder {
 public:
  explicit RunFolder(const fs::path& parent)
      : path_(parent == "." ? fs::path(new_run_name()) : parent / new_run_name()),
        captures_(path_ / recorder::format::kCaptureSubfolder),
        host_(captures_.parent_path()) {
    try {
      make_folders(captures_);
    } catch (const Error& error) {
      fail(error.kind(), fmt::format("{}; choose another folder with -o", error.what()));
    }
  }

  ~RunFolder() {
    for (const fs::path* folder : {&captures_, &host_, &path_}) ::rmdir(folder->c_str());
  }

  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  const std::string& path() const { return path_.native(); }
  const fs::path& captures() const { return captures_; }

 private:
  fs::path path_, captures_, host_;
};

void export_tables(const RunFolder& folder, const std::string& program) {
  profiler::Warnings warnings;
  const profiler::LoadOptions options;
  const std::vector<profiler::Run> runs = profiler::find_runs(folder.path(), options, warnings);
  if (runs.empty()) {
    tell_warnings(warnings);
    tell(
        fmt::format("'{}' recorded nothing, so there are no tables.\n"
                    "Only programs that run Glassine's ops or call its recorder leave events.",
                    program));
    return;
  }
  const profiler::Trace trace = profiler::load(runs.front().ranks.begin()->second, options, warnings);
  tell_warnings(warnings);
  const profiler::WrittenFiles written = profiler::write_msprof_output(trace, folder.path());
  std::string message = fmt::format("recorded {} event{}; the tables and the timeline are in\n{}/",
                                    format_count(trace.events), trace.events == 1 ? "" : "s", written.folder);
  for (const std::string& name : written.names) message += "\n  " + name;
  tell(message);
}

}  // namespace

int record(const RecordOptions& options) {
  const RunFolder folder(options.output);
  // Absolute, because the program may change its working folder.
  ::setenv(recorder::format::kFolderVariable, fs::absolute(folder.captures()).c_str(), 1);
  const Ending ending = run_child(options.command);

  // From here on, nothing may replace the program's status.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const std::string& program = options.command.front();
  if (ending.signal != 0) {
    tell(fmt::format("'{}' was ended by signal {} ({})", program, ending.signal, ::strsignal(ending.signal)));
  }
  try {
    export_tables(folder, program);
  } catch (const std::exception& error) {
    tell(fmt::format(
        "warning: not all tables were written: {}\nWhat was recorded stays in {}, for 'glassine summary'.",
        error.what(), folder.path()));
  }
  return ending.status;
}

}  // namespace glassine::cli
