/* Reports how it was launched, from the launcher's rank variables. It is linked to an MPI library
 * and never starts it, which makes it far cheaper than the probe. */
#include "describe.h"

static const char* either(const char* open_mpi_name, const char* hydra_name) {
  const char* value = getenv(open_mpi_name) ? getenv(open_mpi_name) : getenv(hydra_name);
  return value ? value : "-1";
}

int main(int argc, char** argv) {
  buffer_whole_reports();
  printf("rank=%s size=%s local_rank=%s local=%s", either("OMPI_COMM_WORLD_RANK", "PMI_RANK"),
         either("OMPI_COMM_WORLD_SIZE", "PMI_SIZE"),
         either("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"),
         either("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"));
  print_field("argument", 8, argc > 1 ? argv[1] : "");
  describe_process();
  return 0;
}
