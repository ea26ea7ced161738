#include "cli/python_hook.h"

#include <cstdlib>

#include "base/atomic_file.h"
#include "base/fail.h"
#include "base/output_folders.h"
#include "base/text.h"
#include "profiler/import/search.h"
#include "recorder/format.h"

namespace glassine::cli {
namespace {

namespace fs = std::filesystem;

// Within the run's folder, which ranks on other machines can reach too.
constexpr std::string_view kSubfolder = "host/hook", kModelless = "host/hook/modelless";
constexpr const char* kHookVariable = "GLASSINE_HOOK_DIR";

constexpr std::pair<std::string_view, std::string_view> kFiles[] = {
#include "hook_files.inc"
    // A file of this name keeps Python from making the folder, with the job's modes.
    {"__pycache__", ""},
};

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// The hook of an enclosing `record` gives way to ours.
void put_on_search_path(const fs::path& folder) {
  std::string list = folder;
  const std::string_view outer = variable(kHookVariable);
  // An empty entry means the working folder, so an empty list must not gain one.
  if (const std::string_view before = variable("PYTHONPATH"); !before.empty()) {
    for (const std::string_view entry : split(before, ':')) {
      if (entry.empty() || entry != outer) list.append(":").append(entry);
    }
  }
  ::setenv("PYTHONPATH", list.c_str(), 1);
  ::setenv(kHookVariable, folder.c_str(), 1);
}

}  // namespace

PythonHook::PythonHook(const RunFolder& run)
    : run_(run), folder_(fs::absolute(run.subfolder(kSubfolder)).lexically_normal()) {
  for (const auto& [name, text] : kFiles) write_file_atomically(folder_ / name, text);
  // PYTHONPATH cannot hold a colon, as in a folder that is named after the time.
  if (contains(folder_.native(), ":")) {
    link_ = fs::absolute(fs::temp_directory_path()) / ("glassine_hook_" + random_letters(16));
    fs::create_directory_symlink(folder_, link_);
  }
  put_on_search_path(link_.empty() ? folder_ : link_);
}

PythonHook::~PythonHook() {
  std::error_code ignored;
  if (!link_.empty()) fs::remove(link_, ignored);
  try {
    // Follows no link within.
    if (fs::exists(folder_)) fs::remove_all(run_.subfolder(kSubfolder));
  } catch (const std::exception&) {
    return;  // What lies behind a link is not ours.
  }
}

bool PythonHook::collect() const {
  using recorder::format::kCaptureSubfolder;
  if (std::error_code gone; !fs::exists(run_.path() / kCaptureSubfolder, gone)) return false;
  const fs::path recordings = run_.subfolder(kCaptureSubfolder);
  std::vector<std::string> modelless;
  if (fs::is_empty(recordings)) modelless = profiler::list_folder(run_.subfolder(kModelless));
  for (const fs::path entry : modelless) fs::rename(entry, recordings / entry.filename());
  match_modes(recordings);
  return !modelless.empty();
}

}  // namespace glassine::cli
