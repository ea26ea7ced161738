#include "cli/run_folder.h"

#include <cerrno>
#include <cstdio>
#include <map>

#include "base/fail.h"
#include "base/output_folders.h"
#include "base/permissions.h"
#include "base/run_names.h"
#include "profiler/import/search.h"
#include "recorder/format.h"

namespace glassine::cli {

namespace fs = std::filesystem;
using recorder::format::kCaptureSubfolder;

RunFolder::RunFolder(fs::path parent) : parent_(std::move(parent)) {
  try {
    name_ = make_run();
  } catch (const Error& error) {
    fail(error.kind(), fmt::format("{}\nOr choose another folder with -o.", error.what()));
  }
}

RunFolder::~RunFolder() {
  for (fs::path inner = name_ / kCaptureSubfolder; !inner.empty(); inner = inner.parent_path()) {
    if (std::error_code gone; fs::is_directory(parent_ / inner, gone)) remove_within(parent_, inner);
  }
}

fs::path RunFolder::make_run() const {
  fs::path name = new_run_name();
  while (!make_new_folder(parent_ / name)) name = new_run_name();
  make_folders_within(parent_, name / kCaptureSubfolder);
  return name;
}

fs::path RunFolder::subfolder(const fs::path& inner) const {
  return make_folders_within(parent_, name_ / inner);
}

std::vector<fs::path> RunFolder::separate_ranks() const {
  if (std::error_code gone; !fs::exists(path() / kCaptureSubfolder, gone)) return {};
  // Our captures of one rank are one recording, whatever processes made them.
  std::map<std::pair<int64_t, std::string>, std::vector<fs::path>> groups;
  for (const fs::path entry : profiler::list_folder(subfolder(kCaptureSubfolder))) {
    const std::optional<RecordingName> name = parse_recording_name(entry.filename().native());
    if (!name) continue;
    groups[{name->rank.value_or(INT32_MAX), name->is_capture() ? "" : entry.native()}].push_back(entry);
  }
  std::vector<fs::path> folders;
  for (const auto& [key, entries] : groups) {
    folders.push_back(folders.empty() ? path() : path_of(make_run()));
    if (folders.size() == 1) continue;
    for (const fs::path& entry : entries) {
      if (std::rename(entry.c_str(), (folders.back() / kCaptureSubfolder / entry.filename()).c_str()) != 0)
        fail_on_path("move", entry, Access::change, errno);
    }
  }
  return folders;
}

}  // namespace glassine::cli
