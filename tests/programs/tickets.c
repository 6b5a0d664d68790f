/* The failures that users write to support about. Every rank prints its world's size, and then the
 * last fails, or with a second argument all do:
 *
 *   tickets null | stack | thread | illegal | trap | abort   by that kind of crash
 *   tickets bus        by filling a file that it has mapped, in $FOLDER
 *   tickets shortened  by reading a mapped file that was cut short
 *   tickets truncated  by receiving a message that is too long
 *   tickets fortran    overflows its stack under a handler like that of gfortran's runtime
 *   tickets threads    keeps sixteen threads busy for ever
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mpi_library.h"

enum { big = 64 << 20 };
static volatile int* volatile nowhere;

static void write_nowhere(void) { *nowhere = 1; }

static void* use_big_array(void* unused) {
  volatile char array[big];
  for (int i = 0; i < big; i += 4096) array[i] = 1;
  return array[0] ? unused : NULL;
}

static void* spin(void* unused) {
  while (!nowhere) continue;
  return unused;
}

static void fill_mapped_file(int is_shortened) {
  char path[4096];
  snprintf(path, sizeof path, "%s/segment", getenv("FOLDER"));
  const int file = open(path, O_RDWR | O_CREAT, 0600);
  if (ftruncate(file, big) != 0) exit(2);
  char* memory = mmap(NULL, big, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (is_shortened ? ftruncate(file, 0) : unlink(path)) exit(2);
  memset(memory, 1, big);
}

static void raise_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static void fail(const char* mode) {
  pthread_t thread;
  if (!strcmp(mode, "null")) write_nowhere();
  if (!strcmp(mode, "fortran")) signal(SIGSEGV, raise_again);
  if (!strcmp(mode, "stack") || !strcmp(mode, "fortran")) use_big_array(NULL);
  if (!strcmp(mode, "thread") && !pthread_create(&thread, NULL, use_big_array, NULL))
    pthread_join(thread, NULL);
  if (!strcmp(mode, "illegal")) __asm__ volatile(".long 0x06060606");
  if (!strcmp(mode, "trap")) __builtin_trap();
  if (!strcmp(mode, "abort")) abort();
  if (!strcmp(mode, "bus") || !strcmp(mode, "shortened")) fill_mapped_file(mode[0] == 's');
  if (!strcmp(mode, "truncated")) {
    int sent[2] = {0}, received;
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Sendrecv(sent, 2, MPI_INT, rank, 0, &received, 1, MPI_INT, rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  }
  if (strcmp(mode, "threads") != 0) return;
  for (int i = 0; i < 16; i++) pthread_create(&thread, NULL, spin, NULL);
  pthread_join(thread, NULL);
}

int main(int argc, char** argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("rank=%d size=%d\n", rank, size);
  fflush(stdout);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == size - 1 || argc > 2) fail(argv[1]);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
