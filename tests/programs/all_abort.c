/* Every rank calls MPI_Abort with 7. */
#include "mpi_library.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Abort(MPI_COMM_WORLD, 7);
}
