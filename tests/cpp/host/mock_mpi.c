/* Stands for the MPI module. Its version is MOCK_MPI, unless that is "crash" or "hang". */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char* glassine_mpi_library_version(void) {
  const char* version = getenv("MOCK_MPI");
  if (version == NULL || strcmp(version, "crash") == 0) abort();
  if (strcmp(version, "hang") == 0) pause();
  return version;
}
