// The checks that need a Python: versions, and the runtime's computation.
#pragma once

#include "cli/doctor/checks.h"

namespace glassine::cli {

struct PythonReport {
  std::vector<Check> checks;
  std::filesystem::path runtime_folder;  // Empty if the runtime is absent.
};

// Examines `named`. If that is empty: of the Pythons beside `command` and on PATH the first with the package,
// or else the first that runs. Throws if `named` is no program.
PythonReport check_python(const std::string& named, const std::filesystem::path& command, double seconds);

}  // namespace glassine::cli
