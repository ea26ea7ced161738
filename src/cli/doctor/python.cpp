#include "cli/doctor/python.h"

#include <algorithm>
#include <csignal>
#include <optional>
#include <span>

#include "base/fail.h"
#include "base/numbers.h"
#include "base/permissions.h"
#include "base/text.h"
#include "cli/doctor/supported.h"
#include "cli/doctor/trial.h"

namespace glassine::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kProbe =
#include "doctor_probe.inc"
    ;

// "2.9.0a0+git1f" is {2, 9, 0}: a build on the way to a release counts as that release.
std::array<int64_t, 3> release_of(std::string_view version) {
  std::array<int64_t, 3> release{};
  const std::vector<std::string_view> parts =
      split(version.substr(0, version.find_first_not_of("0123456789.")), '.');
  for (size_t i = 0; i < std::min(parts.size(), release.size()); ++i)
    release[i] = parse_integer(parts[i]).value_or(0);
  return release;
}

bool is_within(std::string_view version, const Supported& range) {
  return release_of(version) >= release_of(range.least) &&
         (range.below.empty() || release_of(version) < release_of(range.below));
}

// As pip takes it.
std::string range_text(const Supported& range) {
  return fmt::format(">={}{}{}", range.least, range.below.empty() ? "" : ",<", range.below);
}

struct Interpreter {
  fs::path path;
  Trial described;

  bool runs() const { return described.ended_well() && described.facts.contains("python"); }
  bool has(std::string_view package) const { return described.facts.contains(package); }

  std::string pip_install(std::string_view words) const {
    return fmt::format("{} -m pip install {}", shell_quoted(path.native()), words);
  }
  std::string pip_install(const Supported& range) const {
    return pip_install(shell_quoted(std::string(range.name) + range_text(range)));
  }
  std::string reinstall() const {
    return "In Glassine's source folder, run: " + pip_install("--force-reinstall .");
  }
};

Interpreter describe_interpreter(const fs::path& path, double seconds) {
  std::vector<std::string> command{path, "-c", kProbe, "describe", "glassine", std::string(kNumpy.name)};
  for (const Supported& framework : kFrameworks) command.emplace_back(framework.name);
  return {path, try_program(command, seconds)};
}

// Links are kept, since a virtual environment's Python is a link to another.
std::vector<fs::path> nearby_pythons(const fs::path& command) {
  const fs::path beside = command.parent_path();
  std::vector<fs::path> found;
  for (const fs::path& path :
       {beside / "python3", beside / "python", find_on_path("python3"), find_on_path("python")}) {
    const auto is_same = [&](const fs::path& other) {
      std::error_code error;
      return fs::equivalent(other.parent_path(), path.parent_path(), error) &&
             fs::equivalent(other, path, error);
    };
    std::error_code ignored;
    // A dead link beside the command is a virtual environment that has lost its Python.
    if ((is_program(path) || fs::is_symlink(path, ignored)) && std::ranges::none_of(found, is_same))
      found.push_back(path);
  }
  return found;
}

std::optional<Interpreter> choose_interpreter(const std::string& named, const fs::path& command,
                                              double seconds) {
  if (!named.empty()) {
    const fs::path path = contains(named, "/") ? fs::absolute(named) : find_on_path(named);
    if (!is_program(path)) {
      fail(ErrorKind::value, fmt::format("--python: '{}' is no program; name an interpreter, such as "
                                         ".venv/bin/python",
                                         named));
    }
    return describe_interpreter(path, seconds);
  }
  std::optional<Interpreter> fallback;
  for (const fs::path& path : nearby_pythons(command)) {
    Interpreter python = describe_interpreter(path, seconds);
    // Another Python must not hide that the command's own is broken.
    if (python.runs() ? python.has("glassine") : path.parent_path() == command.parent_path()) return python;
    if (!fallback || (python.runs() && !fallback->runs())) fallback = std::move(python);
  }
  return fallback;
}

Check check_interpreter(const Interpreter& python) {
  const bool has_runtime = python.has("glassine");
  const Supported& range = has_runtime ? kPythonOfRuntime : kPythonOfHook;
  const std::string version = python.described.fact("python");
  Check check{"python", Status::ok,
              fmt::format("{} at {} (supported: {})", version, python.path.native(), range_text(range))};
  if (!is_within(version, range)) {
    check.status = has_runtime ? Status::failed : Status::warning;
    check.remedy = fmt::format("Use Python {} or later {}.", range.least,
                               has_runtime ? "and install Glassine there" : "for the jobs that you record");
  }
  return check;
}

std::string remedy_for_interpreter(const Interpreter& python) {
  if (!is_program(python.path)) {
    return "It links to a Python that is gone or closed to you. Make the environment anew, and install "
           "Glassine there.";
  }
  return python.described.remedy(
      "Look at PYTHONHOME and PYTHONPATH, or name another interpreter with --python.");
}

// `if_outside` is the status of a version that is not supported.
Check check_version(const Interpreter& python, const Supported& range, Status if_outside,
                    const std::string& remedy) {
  const std::string name(range.name), version = python.described.fact(name);
  const std::string supported = fmt::format("(supported: {})", range_text(range));
  if (!python.has(name)) return {name, Status::absent, "not installed " + supported};
  if (version.empty() || !is_digit(version.front())) {
    return {name, Status::warning,
            fmt::format("in {}, with no metadata that gives its version {}",
                        python.described.fact(name + " folder"), supported),
            fmt::format("Compare `{}.__version__` with that range.", name)};
  }
  if (is_within(version, range)) return {name, Status::ok, version + " " + supported};
  return {name, if_outside, version + " " + supported, remedy};
}

Check check_numpy(const Interpreter& python) {
  const std::string remedy = "Run: " + python.pip_install(kNumpy);
  const Check check = check_version(python, kNumpy, Status::failed, remedy);
  return check.status == Status::absent ? Check{check.name, Status::failed, check.detail, remedy} : check;
}

Check check_package(const Interpreter& python, const Trial& computed) {
  // What was imported counts for more than metadata, which may be another copy's.
  const Trial& witness = computed.facts.contains("glassine") ? computed : python.described;
  const std::string version = witness.fact("glassine");
  const std::string detail = fmt::format("{} in {}", version.empty() ? "of unknown version" : version,
                                         python.described.fact("glassine folder"));
  if (version == GLASSINE_VERSION) return {"runtime", Status::ok, detail};
  return {"runtime", Status::warning, detail + ", but this command is " GLASSINE_VERSION,
          "An older command cannot read a newer runtime's captures. Use the command that was installed with "
          "the package, or install both anew. " +
              python.reinstall()};
}

std::string remedy_for_computation(const Interpreter& python, const Trial& computed) {
  const std::string error = computed.fact("error");
  const std::string repeat =
      shell_quoted(python.path.native()) + " -X faulthandler -c 'import glassine; glassine.run_check()'";
  if (computed.timed_out_after > 0)
    return computed.remedy("Run this, and press Ctrl-C to see where it waits: " + repeat);
  if (computed.signal == SIGILL)
    return "The processor lacks an instruction that it claims to have. Set GLASSINE_ISA=baseline.";
  if (computed.signal == SIGKILL) return "It may have run out of memory. Raise the job's limit.";
  if (contains(error, "GLASSINE_ISA is")) return "Unset GLASSINE_ISA.";
  if (contains(error, "cannot open shared object file")) {
    return "Install the system's package with that library, or put its folder on LD_LIBRARY_PATH. "
           "`make setup` in Glassine's source folder installs all that it needs.";
  }
  if (contains(error, "No module named 'numpy")) return "Run: " + python.pip_install(kNumpy);
  if (contains(computed.fact("stage"), "import")) return python.reinstall();
  return "Try with GLASSINE_ISA=baseline, with OMP_NUM_THREADS=1, and with an empty GLASSINE_CACHE_DIR; keep "
         "the one that helps. To see where it fails, run: " +
         repeat;
}

Check check_computation(const Interpreter& python, const Trial& computed) {
  if (computed.ended_well() && computed.facts.contains("threads")) {
    const std::string threads = computed.fact("threads");
    return {"computation", Status::ok,
            fmt::format("`glassine.run_check()` gives the right answers on {} thread{}", threads,
                        threads == "1" ? "" : "s")};
  }
  const std::string stage = computed.facts.contains("stage") ? computed.fact("stage") : "Python's start";
  return {"computation", Status::failed, fmt::format("{} failed: {}", stage, computed.failure()),
          remedy_for_computation(python, computed)};
}

// Where `cmake --install` puts the runtime for C++ programs; empty if it is not there.
fs::path library_folder_of(const fs::path& command) {
  const fs::path folder = command.parent_path().parent_path() / "lib";
  std::error_code ignored;
  return fs::exists(folder / "libglassine.so", ignored) ? folder : fs::path();
}

}  // namespace

PythonReport check_python(const std::string& named, const fs::path& command, double seconds) {
  const std::optional<Interpreter> python = choose_interpreter(named, command, seconds);
  const bool runs = python && python->runs();
  PythonReport report;
  std::vector<Check>& checks = report.checks;
  if (runs) {
    checks.push_back(check_interpreter(*python));
  } else if (python) {
    const bool is_ours = !named.empty() || python->path.parent_path() == command.parent_path();
    checks.push_back({"python", is_ours ? Status::failed : Status::warning,
                      fmt::format("{} does not work: {}", python->path.native(), python->described.failure()),
                      remedy_for_interpreter(*python)});
  } else {
    checks.push_back({"python", Status::absent, "none beside the command or on PATH; --python names one"});
  }

  const char* where = "If the package is installed in another Python, name that with --python.";
  if (runs && python->has("glassine")) {
    report.runtime_folder = python->described.fact("glassine folder");
    const Trial computed = try_program({python->path, "-c", kProbe, "compute"}, seconds);
    checks.insert(checks.end(), {check_package(*python, computed), check_numpy(*python),
                                 check_computation(*python, computed)});
  } else if (report.runtime_folder = library_folder_of(command); !report.runtime_folder.empty()) {
    checks.push_back({"runtime", Status::ok, "the C++ library in " + report.runtime_folder.native()});
    checks.push_back(
        {"computation", Status::absent, "not run, for want of a Python with the package", where});
  } else {
    checks.push_back(
        {"runtime", Status::absent, "not found; recording and reading traces do not need it", where});
  }

  for (const Supported& framework : runs ? std::span(kFrameworks) : std::span<const Supported>()) {
    checks.push_back(
        check_version(*python, framework, Status::warning,
                      "`glassine record` is not tested with it. If that fails, give the trace of "
                      "the framework's own profiler to `glassine summary`, or run: " +
                          python->pip_install(framework)));
  }
  return report;
}

}  // namespace glassine::cli
