#include "recorder/launcher.h"

#include <cstdlib>
#include <initializer_list>

#include "base/numbers.h"

namespace glassine::recorder {
namespace {

// The innermost launcher comes first: torchrun under Slurm sets both RANK and SLURM_PROCID.
std::optional<int64_t> first_number(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* text = ::secure_getenv(name);
    const std::optional<int64_t> number = text != nullptr ? parse_integer(text) : std::nullopt;
    if (number && *number >= 0 && *number <= INT32_MAX) return number;
  }
  return std::nullopt;
}

}  // namespace

Launch launch_from_environment() {
  return {
      .rank =
          first_number({"RANK_ID", "RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}),
      .device = first_number({"DEVICE_ID", "LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"}),
      .world_size =
          first_number({"RANK_SIZE", "WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"}),
      .local_rank =
          first_number({"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}),
      .local_size = first_number(
          {"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_NTASKS_PER_NODE"}),
      .is_bound = first_number({"OMPI_MCA_orte_bound_at_launch"}) == 1 ||
                  ::secure_getenv("SLURM_CPU_BIND_LIST") != nullptr,
  };
}

}  // namespace glassine::recorder
