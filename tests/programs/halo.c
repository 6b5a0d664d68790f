/* Reports its rank and pid. Then the last rank waits for a writer of the named pipe "mesh", while
 * the others wait for that rank in MPI_Waitall.
 *
 *   halo crash    the last rank follows a null pointer instead
 *   halo asleep   every rank waits for the pipe, and none calls MPI
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "mpi_library.h"

static void read_mesh(int crashes) {
  if (crashes) *(volatile int*)NULL = 1;
  close(open("mesh", O_RDONLY));
}

static void exchange(int last) {
  MPI_Request request;
  MPI_Status status;
  MPI_Irecv(NULL, 0, MPI_INT, last, 0, MPI_COMM_WORLD, &request);
  MPI_Waitall(1, &request, &status);
}

/* Intel MPI's would make a core of gigabytes. */
static void leave_shared_memory_out_of_cores(void) {
  FILE* filter = fopen("/proc/self/coredump_filter", "w");
  if (filter) fputs("0x11", filter), fclose(filter);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  if (strcmp(mode, "asleep") == 0) return puts("asleep"), fflush(stdout), read_mesh(0), 0;

  leave_shared_memory_out_of_cores();
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  char report[64];
  const int length =
      snprintf(report, sizeof report, "rank=%d size=%d pid=%d\n", rank, size, getpid());
  if (write(STDOUT_FILENO, report, length) != length) return 1;
  MPI_Barrier(MPI_COMM_WORLD);

  rank == size - 1 ? read_mesh(strcmp(mode, "crash") == 0) : exchange(size - 1);
  for (int other = 0; rank == size - 1 && other < rank; other++)
    MPI_Send(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
