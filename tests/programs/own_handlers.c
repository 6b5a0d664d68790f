/* Healthy programs that handle SIGSEGV themselves, as runtimes with guard pages do:
 *
 *   own_handlers deep    the handler needs 512 KiB of its thread's stack
 *   own_handlers vfork   a child of vfork resets the handler first, as Python's subprocess does
 *
 * Each rank prints its world's size, and how many bytes of a zeroed array were overwritten. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mpi_library.h"

enum { page_bytes = 4096, array_bytes = 1 << 22 };
static char* page;
static long damaged;

static void fill_page(int number) {
  volatile char block[512 << 10];
  for (size_t i = 0; i < sizeof block; i++) block[i] = (char)number;
  mprotect(page, page_bytes, PROT_READ | PROT_WRITE);
}

static void* touch_page(void* unused) {
  const char* array = calloc(array_bytes, 1);
  *(volatile char*)page = 1;
  for (size_t i = 0; i < array_bytes; i++) damaged += array[i] != 0;
  return unused;
}

static void run_child(void) {
  if (vfork() == 0) {
    signal(SIGSEGV, SIG_DFL);
    execl("/bin/true", "true", (char*)NULL);
    _exit(1);
  }
  wait(NULL);
}

int main(int argc, char** argv) {
  int rank, size;
  pthread_t thread;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  page = mmap(NULL, page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, fill_page);
  if (!strcmp(argv[1], "vfork")) run_child();
  if (pthread_create(&thread, NULL, touch_page, NULL) || pthread_join(thread, NULL)) return 2;
  printf("rank=%d size=%d damaged=%ld\n", rank, size, damaged);
  return MPI_Finalize();
}
