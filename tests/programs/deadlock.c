/* A ring exchange with a bug: one rank waits for a tag that nobody sends. */
#include <mpi.h>
#include <stdio.h>

static void exchange(int rank, int size, double* cell) {
  const int left = (rank + size - 1) % size, tag = rank == size / 2 ? 1 : 0;
  MPI_Send(cell, 1, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD);
  MPI_Recv(cell, 1, MPI_DOUBLE, left, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static double residual(double cell) {
  MPI_Allreduce(MPI_IN_PLACE, &cell, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return cell;
}

int main(int argc, char** argv) {
  int rank, size;
  double cell = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) printf("solving on %d ranks\n", size), fflush(stdout);
  exchange(rank, size, &cell);
  printf("residual %g\n", residual(cell));
  return MPI_Finalize();
}
