// The vendors' toolkits that the environment names. Only their version files are read; nothing is run.
#include <simdjson.h>

#include <algorithm>
#include <cstdlib>

#include "base/fail.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/permissions.h"
#include "base/text.h"
#include "cli/doctor/checks.h"

namespace glassine::cli {
namespace {

namespace fs = std::filesystem;

// Empty for a pipe or a device too, which might never end.
std::string read_version_file(const fs::path& path) {
  std::error_code ignored;
  const std::string text = fs::is_regular_file(path, ignored) ? read_if_present(path, 1 << 20) : "";
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

// The rest of the first line that starts with `start`.
std::string value_in(const fs::path& path, std::string_view start) {
  const std::string text = read_version_file(path);
  for (const std::string_view line : split(text, '\n')) {
    if (trim(line).starts_with(start)) return std::string(trim(trim(line).substr(start.size())));
  }
  return {};
}

std::string cuda_version(const fs::path& folder) {
  simdjson::dom::parser parser;
  std::string_view version;
  if (parser.parse(read_version_file(folder / "version.json"))["cuda"]["version"].get(version) ==
      simdjson::SUCCESS)
    return std::string(version);
  // Before CUDA 11.1.
  if (std::string text = value_in(folder / "version.txt", "CUDA Version"); !text.empty()) return text;
  // Containers, distributions' packages and conda have only the headers, where 12040 is 12.4.
  for (const char* headers : {"include", "targets/x86_64-linux/include", "targets/sbsa-linux/include"}) {
    if (const auto number = leading_integer(value_in(folder / headers / "cuda.h", "#define CUDA_VERSION")))
      return fmt::format("{}.{}", *number / 1000, *number % 1000 / 10);
  }
  return {};
}

std::string cann_version(const fs::path& folder) {
  for (const char* inner : {"x86_64-linux", "aarch64-linux", "arm64-linux", "."}) {
    std::string version = value_in(folder / inner / "ascend_toolkit_install.info", "version=");
    if (!version.empty()) return version;
  }
  // "[7.6.0.1.220:8.0.0]" is the inner version, and then the release.
  std::string version(after_last(value_in(folder / "version.cfg", "toolkit_running_version="), ":"));
  std::erase_if(version, [](char c) { return c == '[' || c == ']'; });
  return version;
}

struct Toolkit {
  const char* name;
  std::vector<const char*> variables;
  std::string (*version_in)(const fs::path&);
  const char* usual_folder;
};

Check check_toolkit(const Toolkit& toolkit) {
  Check check{toolkit.name};
  const auto append = [](std::string& text, std::string_view separator, const std::string& more) {
    text.append(text.empty() ? "" : separator).append(more);
  };
  std::vector<fs::path> seen;
  std::vector<std::string> versions;
  std::string all_variables;
  for (const char* variable : toolkit.variables) {
    append(all_variables, ", ", variable);
    const char* value = std::getenv(variable);
    if (value == nullptr || *value == '\0') continue;
    const fs::path folder = value;
    std::error_code error;
    if (std::ranges::any_of(seen,
                            [&](const fs::path& other) { return fs::equivalent(folder, other, error); }))
      continue;
    seen.push_back(folder);
    if (const std::string version = toolkit.version_in(folder); !version.empty()) {
      append(check.detail, "; ", fmt::format("{} in {} ({})", shorten(version, 40), value, variable));
      versions.push_back(version);
      continue;
    }
    append(check.detail, "; ",
           fmt::format("{} is '{}', {}", variable, value,
                       fs::is_directory(folder, error) ? "whose version file is missing or damaged"
                                                       : "which is no folder"));
    const std::string command = mending_command(folder, Access::read);
    append(check.remedy, " ",
           !command.empty() ? "To allow reading it, run: " + command
                            : fmt::format("Set {} to the toolkit's own folder, such as {}, or unset it.",
                                          variable, toolkit.usual_folder));
  }
  if (seen.empty()) return {toolkit.name, Status::absent, "none of " + all_variables + " is set"};
  // A header gives 12.4 where version.json gives 12.4.1.
  const auto differ = [](const std::string& a, const std::string& b) {
    return !(a + '.').starts_with(b + '.') && !(b + '.').starts_with(a + '.');
  };
  if (std::ranges::adjacent_find(versions, differ) != versions.end())
    append(check.remedy, " ", "Programs may mix these versions. Set the variables to one folder.");
  if (check.remedy.empty()) {
    append(check.detail, "; ", "Glassine reads its traces, and computes on the CPU");
  } else {
    check.status = Status::warning;
  }
  return check;
}

}  // namespace

Check check_cuda() {
  return check_toolkit(
      {"cuda", {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT"}, cuda_version, "/usr/local/cuda"});
}

Check check_cann() {
  return check_toolkit({"cann",
                        {"ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_AICPU_PATH"},
                        cann_version,
                        "/usr/local/Ascend/ascend-toolkit/latest"});
}

}  // namespace glassine::cli
