/* The README's program. With an argument, the last rank crashes. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc > 1 && rank == size - 1) {
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
  }
  if (argc == 1) printf("rank %d of %d\n", rank, size);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
