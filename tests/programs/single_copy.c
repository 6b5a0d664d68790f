/* Each rank reads the next one's memory directly, and gets a large message from it, on one node.
 * With -DTRUSTS_PARENT it first opens itself to its parent's descendants, as some libraries do. */
#include "describe.h"
/* After describe.h, which chooses the C library's features. */
#include <mpi.h>
#include <sys/prctl.h>
#include <sys/uio.h>

int main(int argc, char** argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
#ifdef TRUSTS_PARENT
  prctl(PR_SET_PTRACER, getppid());
#endif

  long secret = rank, copied = -1, own[] = {getpid(), (long)&secret}, next[2];
  MPI_Sendrecv(own, 2, MPI_LONG, (rank + size - 1) % size, 0, next, 2, MPI_LONG, (rank + 1) % size,
               0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  const struct iovec here = {&copied, sizeof copied}, there = {(void*)next[1], sizeof copied};
  process_vm_readv(next[0], &here, 1, &there, 1, 0);

  /* Large enough for the library's own single copy. */
  static char sent[1 << 20], received[1 << 20];
  memset(sent, rank + 1, sizeof sent);
  MPI_Sendrecv(sent, sizeof sent, MPI_CHAR, (rank + size - 1) % size, 0, received, sizeof received,
               MPI_CHAR, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  buffer_whole_reports();
  printf("rank=%d size=%d copied=%ld received=%d parent=%d", rank, size, copied,
         received[sizeof received - 1] - 1, getppid());
  describe_process();
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
