// MPI is only asked for its version: MPI_Init and mpirun would listen on every network interface.
#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "base/trusted_files.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/trial.h"

namespace glassine::cli {

Check check_mpi(const std::filesystem::path& runtime_folder, double seconds) {
  const std::string install = "On Debian, run `sudo apt install openmpi-bin libopenmpi-dev`";
  const std::filesystem::path module = runtime_folder / "libglassine_mpi.so";
  const std::filesystem::path launcher = find_on_path("mpirun");
  const std::string about_launcher =
      launcher.empty() ? "mpirun is not on PATH" : "mpirun is " + launcher.native();
  if (std::error_code ignored; !std::filesystem::exists(module, ignored)) {
    return {"mpi", Status::absent, "the runtime was built without MPI; " + about_launcher,
            "Only training on several processes needs it. " + install + " and build Glassine again."};
  }
  if (const std::string reason = reason_to_distrust(module); !reason.empty()) {
    return {"mpi", Status::failed, fmt::format("{} will not be loaded; {}", module.native(), about_launcher),
            "It is refused because " + reason};
  }

  const Trial loaded = try_function(
      [&module] {
        void* function = TrustedLibrary(module, "the MPI module").symbol("glassine_mpi_library_version");
        tell_fact("version", reinterpret_cast<const char* (*)()>(function)());
      },
      seconds);
  if (contains(loaded.fact("error"), "cannot open shared object file")) {
    const std::string error = loaded.fact("error");
    const std::string_view library =
        after_last(std::string_view(error).substr(0, error.rfind(": cannot open")), ": ");
    return {"mpi", Status::warning,
            fmt::format("the module needs {}, which is missing; {}", library, about_launcher),
            "Only training on several processes needs it. " + install +
                "; on a cluster, load the Open MPI module, or put its folder on LD_LIBRARY_PATH."};
  }
  if (!loaded.ended_well() || !loaded.facts.contains("version")) {
    return {"mpi", Status::failed,
            fmt::format("the module does not work: {}; {}", loaded.failure(), about_launcher),
            loaded.remedy("Build Glassine again, against the MPI that is installed here.")};
  }
  // The rest is the library's revision, date and build options.
  std::string version = loaded.fact("version");
  std::ranges::replace(version, '\t', ' ');
  const std::string detail = fmt::format(
      "{}; {}", trim(std::string_view(version).substr(0, version.find_first_of(",\n"))), about_launcher);
  if (!launcher.empty()) return {"mpi", Status::ok, detail};
  return {"mpi", Status::warning, detail,
          "Unless a scheduler starts your ranks, put MPI's `bin` folder on PATH. " + install + "."};
}

}  // namespace glassine::cli
