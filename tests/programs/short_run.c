/* The smallest MPI program that proves its world. With an argument, ranks 0 and 1 also time
 * messages of that many bytes between them. */
#include <stdio.h>
#include <stdlib.h>

#include "mpi_library.h"

static double best_microseconds(int rank, int bytes) {
  char* buffer = calloc(bytes, 1);
  const int rounds = bytes < 4096 ? 2000 : 40;
  double best = 1e9;
  for (int trial = 0; trial < 15; trial++) {
    const double start = MPI_Wtime();
    for (int turn = 0; turn < 2 * rounds; turn++) {
      if (turn % 2 == rank) {
        MPI_Send(buffer, bytes, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD);
      } else {
        MPI_Recv(buffer, bytes, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      }
    }
    const double each = (MPI_Wtime() - start) * 1e6 / (2 * rounds);
    if (each < best) best = each;
  }
  free(buffer);
  return best;
}

int main(int argc, char** argv) {
  int rank, size, sum;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("rank=%d size=%d sum=%d\n", rank, size, sum);
  if (argc > 1 && rank < 2) printf("microseconds=%g\n", best_microseconds(rank, atoi(argv[1])));
  return MPI_Finalize();
}
