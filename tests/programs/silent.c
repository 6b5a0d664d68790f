/* Says on standard error that it is ready, and then prints nothing. Its argument says what it does
 * meanwhile. The healthy ones end when the file "release" appears. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int rank, size;

static int is_released(void) { return access("release", F_OK) == 0; }

static void await_mesh(void) {
  int cell;
  MPI_Recv(&cell, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void sum_residual(void) {
  int cell = 0;
  MPI_Allreduce(MPI_IN_PLACE, &cell, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void await_licence(void) {
  for (volatile int tries = 0; !is_released(); tries++) usleep(200000);
}

static void compute(void) {
  for (volatile long step = 0; step % 10000000 != 0 || !is_released();) step++;
}

/* Nearly every look finds the two ranks in different calls, as in a deadlock. */
static void ping_pong(void) {
  for (int round = 1, ends = 0; !ends; round++) {
    if (rank == 0) {
      ends = round % 16 == 0 && is_released();
      MPI_Send(&ends, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
      MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Recv(&ends, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
  }
}

static void* listen_for_mesh(void* unused) { return await_mesh(), unused; }

static void compute_beside_listener(void) {
  pthread_t listener;
  pthread_create(&listener, NULL, listen_for_mesh, NULL);
  compute();
  MPI_Send(&rank, 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD);
  pthread_join(listener, NULL);
}

int main(int argc, char** argv) {
  const char* mode = argv[1];
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  sum_residual();
  if (rank == 0) fprintf(stderr, "%d ranks are ready\n", size);
  if (strcmp(mode, "deadlock") == 0) rank == 1 ? await_mesh() : sum_residual();
  if (strcmp(mode, "receive") == 0) await_mesh();
  if (strcmp(mode, "leave") == 0 && rank != 1) sum_residual();
  if (strcmp(mode, "licence") == 0 && rank == 1) await_licence();
  if (strcmp(mode, "licence") == 0) sum_residual();
  if (strcmp(mode, "compute") == 0) compute();
  if (strcmp(mode, "alone") == 0 && rank == 1) compute();
  if (strcmp(mode, "ping-pong") == 0) ping_pong();
  if (strcmp(mode, "listener") == 0) compute_beside_listener();
  return MPI_Finalize();
}
