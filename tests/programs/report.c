/* Reports how it was launched, from the launcher's rank variables. It is linked to an MPI library
 * and never starts it, which makes it far cheaper than the probe.
 *
 *   report hold, report catch   go on as the probe does
 *   report into DIRECTORY       reports to DIRECTORY/RANK, where no launcher can tear a long line
 */
#include "describe.h"
#include "hold.h"

static const char* either(const char* open_mpi_name, const char* hydra_name) {
  const char* value = getenv(open_mpi_name) ? getenv(open_mpi_name) : getenv(hydra_name);
  return value ? value : "-1";
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  const int rank = atoi(either("OMPI_COMM_WORLD_RANK", "PMI_RANK"));
  if (strcmp(mode, "into") == 0) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", argv[2], rank);
    if (!freopen(path, "w", stdout)) return 1;
  }
  if (strcmp(mode, "catch") == 0) catch_signals(rank);
  buffer_whole_reports();
  printf("rank=%d size=%s local_rank=%s local=%s", rank, either("OMPI_COMM_WORLD_SIZE", "PMI_SIZE"),
         either("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"),
         either("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"));
  print_field("argument", 8, mode);
  describe_process();
  if (strcmp(mode, "hold") == 0 || strcmp(mode, "catch") == 0) hold(rank);
  return 0;
}
