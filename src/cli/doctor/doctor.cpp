#include <sys/auxv.h>

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/python.h"
#include "profiler/export/json_writer.h"

namespace glassine::cli {
namespace {

std::string_view status_name(Status status) {
  constexpr std::array kNames{"ok", "absent", "warning", "failed"};
  return kNames[static_cast<size_t>(status)];
}

std::filesystem::path own_path() {
  std::error_code error;
  std::filesystem::path path = std::filesystem::canonical("/proc/self/exe", error);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return error ? std::filesystem::weakly_canonical(reinterpret_cast<const char*>(::getauxval(AT_EXECFN)))
               : path;
}

// In a self-contained wheel, the environment's Python lies beside the launcher that named this program.
std::filesystem::path as_installed(const std::filesystem::path& command) {
  const bool is_launched =
      command.parent_path().filename() == "_bin" && contains(program_invocation_name, "/");
  return is_launched ? std::filesystem::weakly_canonical(program_invocation_name) : command;
}

std::vector<Check> run_checks(const DoctorOptions& options) {
  const std::filesystem::path command = own_path();
  const PythonReport python = check_python(options.python, as_installed(command), options.timeout_seconds);
  std::vector<Check> checks{{"command", Status::ok, GLASSINE_VERSION " at " + command.native()},
                            check_profiler(command, options.timeout_seconds)};
  checks.insert(checks.end(), python.checks.begin(), python.checks.end());
  checks.insert(checks.end(), {check_cores(), check_clock(), check_proc()});
  if (!python.runtime_folder.empty()) {
    checks.insert(checks.end(), {check_instruction_set(), check_counters(), check_cache(),
                                 check_mpi(python.runtime_folder, options.timeout_seconds)});
  }
  checks.insert(checks.end(), {check_cuda(), check_cann()});
  return checks;
}

// Lines are not wrapped, so that a command can be copied whole.
std::string checks_as_text(const std::vector<Check>& checks) {
  std::string text;
  for (const Check& check : checks) {
    std::string margin = fmt::format("{:<9}{:<14}", status_name(check.status), check.name);
    for (const std::string_view line : split(check.detail, '\n')) {
      if (trim(line).empty()) continue;
      text += margin + printable(line) + '\n';
      margin.assign(margin.size(), ' ');
    }
    if (!check.remedy.empty()) text += margin + "-> " + printable(check.remedy) + '\n';
  }
  const auto failed = std::ranges::count(checks, Status::failed, &Check::status);
  const auto warnings = std::ranges::count(checks, Status::warning, &Check::status);
  return text + fmt::format("\n{} check{} failed, with {} warning{}.\n",
                            failed == 0 ? "No" : std::to_string(failed), failed > 1 ? "s" : "",
                            warnings == 0 ? "no" : std::to_string(warnings), warnings == 1 ? "" : "s");
}

std::string checks_as_json(const std::vector<Check>& checks, bool is_ok) {
  return profiler::text_of([&](profiler::TextBuffer& out) {
    profiler::JsonWriter json(out);
    json.object([&] {
      json.member("format", 1).member("ok", is_ok).key("checks").objects(checks, [&](const Check& check) {
        json.member("name", check.name).member("status", status_name(check.status));
        json.member("detail", check.detail).key("remedy");
        check.remedy.empty() ? json.value(profiler::kUnknown) : json.value(check.remedy);
      });
    });
    out.add("\n");
  });
}

}  // namespace

int doctor(const DoctorOptions& options) {
  const std::vector<Check> checks = run_checks(options);
  const bool is_ok = std::ranges::count(checks, Status::failed, &Check::status) == 0;
  print_result(options.json ? checks_as_json(checks, is_ok) : checks_as_text(checks));
  return is_ok ? 0 : 1;
}

}  // namespace glassine::cli
