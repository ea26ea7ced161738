#include "recorder/cycle.h"

#include <fmt/chrono.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>

#include "base/fail.h"
#include "base/files.h"
#include "base/output_folders.h"
#include "base/permissions.h"
#include "base/run_names.h"
#include "base/text.h"
#include "recorder/events.h"

namespace glassine::recorder {
namespace {

namespace fs = std::filesystem;

// Leaves room for the rest of a name of 255 bytes.
constexpr size_t kLongestWorker = 218;

fs::path make_cycle_folder(const profiler::ProfilerOptions& options) {
  using namespace std::chrono;
  // Short cycles, and containers that share a host name and a process id, can meet in one millisecond.
  for (auto ms = duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();; ++ms) {
    fs::path folder =
        fs::path(options.folder) / fmt::format("{}_{}_{:%Y%m%d%H%M%S}{:03}_ascend_ms", options.worker,
                                               ::getpid(), fmt::gmtime(ms / 1000), ms % 1000);
    if (make_new_folder(folder)) return folder;
  }
}

std::vector<HostKind> host_kinds(const std::vector<std::string>& names) {
  std::vector<HostKind> kinds;
  for (const std::string& name : names) {
    const std::optional<HostKind> kind = parse_host_kind(name);
    if (!kind) {
      fail({.op = "profiler",
            .arg = "host_sys",
            .got = fmt::format("'{}'", printable(name)),
            .wanted = "any of 'cpu', 'mem', 'disk', 'network' and 'osrt'"});
    }
    kinds.push_back(*kind);
  }
  return kinds;
}

std::string default_folder() {
  const char* work = ::secure_getenv("ASCEND_WORK_PATH");
  return work != nullptr && *work != '\0' ? fs::path(work) / "profiling_data" : "data";
}

void check_retention(const profiler::Retention& retention) {
  if (retention.keep_last_ns < 0) {
    fail({.op = "profiler",
          .arg = "keep_last_ns",
          .got = std::to_string(retention.keep_last_ns),
          .wanted = "a positive time, or 0 to keep everything"});
  }
  if (retention.storage_limit != 0 && retention.storage_limit < kSmallestStorageLimit) {
    fail({.op = "profiler",
          .arg = "storage_limit",
          .got = std::to_string(retention.storage_limit),
          .wanted = fmt::format("at least {} bytes", kSmallestStorageLimit)});
  }
}

}  // namespace

Cycle::Cycle(const profiler::ProfilerOptions& options)
    : folder_(make_cycle_folder(options)), captures_(fs::path(new_run_name()) / format::kCaptureSubfolder) {
  try {
    recording_.emplace(Settings{.folder = make_folders_within(folder_, captures_),
                                .contents = options.contents,
                                .retention = options.retention,
                                .notes = {options.settings.begin(), options.settings.end()}});
    if (options.host_sys.empty()) return;
    const HostSampler::OnValue record = [](std::string_view group, std::string_view name,
                                           std::string_view unit, double value) {
      record_count(counter_site(group, name, unit), value);
    };
    sampler_.emplace(host_kinds(options.host_sys), ::getpid(), false, record);
  } catch (const std::exception&) {
    if (recording_) files_ = recording_->finish().files;
    erase();
    throw;
  }
}

Cycle::Ending Cycle::finish() {
  sampler_.reset();
  Ending ending;
  if (std::error_code ignored; !fs::exists(folder_ / captures_, ignored)) {
    ending.folder_had_vanished = true;
    try {
      make_folders(folder_.parent_path());
      make_folders_within(folder_.parent_path(), folder_.filename() / captures_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the outcome says that the file is lost.
    }
  }
  ending.outcome = recording_->finish();
  files_ = ending.outcome.files;
  return ending;
}

void Cycle::erase() const {
  const fs::path root = folder_.parent_path(), captures = folder_.filename() / captures_;
  for (const std::string& file : files_) remove_within(root, captures / fs::path(file).filename());
  for (fs::path inner = captures; !inner.empty(); inner = inner.parent_path()) remove_within(root, inner);
}

void check_options(profiler::ProfilerOptions& options) {
  host_kinds(options.host_sys);
  check_retention(options.retention);
  if (options.worker.empty()) {
    utsname system{};
    ::uname(&system);
    options.worker = system.nodename;
  }
  if (options.worker.size() > kLongestWorker || contains_any(options.worker, {"/", {"\0", 1}})) {
    fail({.op = "profiler",
          .arg = "worker_name",
          .got = fmt::format("'{}'", shorten(options.worker, 40)),
          .wanted = fmt::format("a file name of at most {} bytes, without '/'", kLongestWorker)});
  }
  if (contains(options.folder, {"\0", 1}))
    fail({.op = "profiler", .arg = "folder", .got = "a path with a NUL", .wanted = "one without"});
  // The job may change its working folder later.
  options.folder = fs::absolute(options.folder.empty() ? default_folder() : options.folder);
  make_folders(options.folder);
  if (::access(options.folder.c_str(), W_OK | X_OK) != 0)
    fail_on_path("write", fs::path(options.folder) / options.worker, Access::change, errno);
}

}  // namespace glassine::recorder
