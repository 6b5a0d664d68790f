/* Opens as many sessions as its argument says, one after the other. In each it makes a communicator
 * of the whole world, and prints its size and the sum of its ranks. */
#include <stdio.h>
#include <stdlib.h>

#include "mpi_library.h"

int main(int argc, char** argv) {
  for (int round = 0; argc > 1 && round < atoi(argv[1]); round++) {
    int rank, size, sum;
    MPI_Session session;
    MPI_Group group;
    MPI_Comm world;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "instep", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &world);
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, world);
    printf("session=%d size=%d sum=%d\n", round, size, sum);
    fflush(stdout);
    MPI_Comm_free(&world);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
  }
  return 0;
}
