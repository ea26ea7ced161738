// The checks of `glassine doctor`. None leaves a file but the kernels that the computation caches.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace glassine::cli {

enum class Status : uint8_t {
  ok,
  absent,   // An optional part.
  warning,  // It works, but slowly or untested.
  failed,
};

struct Check {
  std::string name;
  Status status = Status::ok;
  std::string detail, remedy;
};

// Of the installation. What may crash or hang runs in a child, for at most `seconds`.
Check check_profiler(const std::filesystem::path& command, double seconds);
Check check_mpi(const std::filesystem::path& runtime_folder, double seconds);
Check check_cuda();
Check check_cann();

// Of the machine.
Check check_cores();
Check check_clock();
Check check_proc();
Check check_instruction_set();
Check check_counters();
Check check_cache();

}  // namespace glassine::cli
