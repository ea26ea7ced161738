// This process's place in a job, as msrun, torchrun, MPI or Slurm gives it in the environment.
#pragma once

#include <cstdint>
#include <optional>

namespace glassine::recorder {

struct Launch {
  std::optional<int64_t> rank, device, world_size;
  std::optional<int64_t> local_rank, local_size;  // On this machine.
  bool is_bound = false;                          // The launcher has chosen its CPUs.
};

Launch launch_from_environment();

}  // namespace glassine::recorder
