/* Reports how it was launched. It is a smaller probe: it sends no messages, and it describes its
 * process as the launcher made it, before MPI_Init can change that.
 *
 *   report hold, report catch   go on as the probe does
 *   report into DIRECTORY       reports to DIRECTORY/RANK, where no launcher can tear a long line
 *
 * With REPORT_WITHOUT_MPI set it does not start MPI, and only repeats the launcher's variables.
 */
#include "describe.h"
#include "hold.h"
/* After describe.h, which chooses the C library's features. */
#include "mpi_library.h"

static int either(const char* open_mpi_name, const char* hydra_name) {
  const char* value = getenv(open_mpi_name) ? getenv(open_mpi_name) : getenv(hydra_name);
  return value ? atoi(value) : -1;
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  const int uses_mpi = !getenv("REPORT_WITHOUT_MPI");
  int rank = either("OMPI_COMM_WORLD_RANK", "PMI_RANK");
  int size = either("OMPI_COMM_WORLD_SIZE", "PMI_SIZE");

  char* description;
  size_t length;
  FILE* const console = stdout;
  stdout = open_memstream(&description, &length);
  printf(" local_rank=%d local=%d", either("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"),
         either("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"));
  print_field("argument", 8, mode);
  describe_process();
  fclose(stdout);
  stdout = console;

  if (uses_mpi) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }
  if (strcmp(mode, "into") == 0) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", argv[2], rank);
    if (!freopen(path, "w", stdout)) return 1;
  }
  if (strcmp(mode, "catch") == 0) catch_signals(rank);
  buffer_whole_reports();
  printf("rank=%d size=%d%s", rank, size, description);
  fflush(stdout);
  free(description);
  if (strcmp(mode, "hold") == 0 || strcmp(mode, "catch") == 0) hold(rank);
  return uses_mpi ? MPI_Finalize() : 0;
}
