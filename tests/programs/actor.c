/* A rank that ends when and how its arguments say, for comparisons between launchers.
 *
 *   actor MPI WHO WHEN HOW NUMBER
 *
 *   MPI    mpi, or serial for a program that never calls MPI_Init
 *   WHO    the rank that ends early, or "all", or "none"
 *   WHEN   before MPI_Init, during MPI's use, or after MPI_Finalize
 *   HOW    exit with status NUMBER, raise signal NUMBER, or abort with that code
 *
 * Each rank reports in the file report.RANK. One that gets to the end writes the file done.RANK,
 * after ACTOR_WORKS milliseconds. With ACTOR_CATCHES, it notes signals in the file caught.RANK, and
 * waits for the first of them before it works. With ACTOR_WAITS, it waits to be killed. With
 * ACTOR_READS, it copies its input to input.RANK.
 */
#include "describe.h"
/* After describe.h, which chooses the C library's features. */
#include <fcntl.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/syscall.h>
#include <time.h>

#include "mpi_library.h"

static int rank, caught_file;
static volatile sig_atomic_t has_caught;

static int open_own(const char* name) {
  char path[64];
  snprintf(path, sizeof path, "%s.%d", name, rank);
  return open(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
}

static void note_signal(int number) {
  const char line[] = {(char)('0' + number / 10), (char)('0' + number % 10), '\n'};
  has_caught = write(caught_file, line, sizeof line) > 0;
}

static void pause_for(int milliseconds) {
  struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
  while (nanosleep(&left, &left) != 0) continue;
}

static void end_if_due(char** argv, const char* now) {
  const int number = atoi(argv[5]);
  if (strcmp(argv[3], now) != 0 || strcmp(argv[2], "none") == 0) return;
  if (strcmp(argv[2], "all") != 0 && atoi(argv[2]) != rank) return;
  if (strcmp(argv[4], "abort") == 0) MPI_Abort(MPI_COMM_WORLD, number);
  if (strcmp(argv[4], "raise") == 0) signal(number, SIG_DFL), raise(number);
  exit(number);
}

static void report(int size) {
  const int console = dup(STDOUT_FILENO);
  dup2(open_own("report"), STDOUT_FILENO);
  printf("rank=%d size=%d terminals=%d%d%d", rank, size, isatty(0), isatty(console), isatty(2));
  char version[16] = "";
  FILE* file = fopen("tree/version", "r");
  if (file && fscanf(file, "%15s", version) == 1) printf(" tree=%s", version);
  printf(" policies=%ld,%d,%x", syscall(SYS_ioprio_get, 1, 0), sched_getscheduler(0),
         personality(0xffffffff));
  describe_process();
  dup2(console, STDOUT_FILENO);
}

/* Without MPI, too, no rank ends until all have written. */
static void wait_for_all(void) {
  const char* size = getenv("PMI_SIZE") ? getenv("PMI_SIZE") : getenv("OMPI_COMM_WORLD_SIZE");
  close(open_own("ready"));
  for (int other = 0; size && other < atoi(size); other++) {
    char path[64];
    snprintf(path, sizeof path, "ready.%d", other);
    while (access(path, F_OK) != 0) pause_for(10);
  }
}

int main(int argc, char** argv) {
  if (argc != 6) return 99;
  const int uses_mpi = strcmp(argv[1], "mpi") == 0;
  const char* given = getenv("PMI_RANK") ? getenv("PMI_RANK") : getenv("OMPI_COMM_WORLD_RANK");
  int size = 0;
  rank = given ? atoi(given) : -1;
  end_if_due(argv, "before");
  if (uses_mpi) {
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }
  report(size);
  printf("<out %d>\n", rank);
  fflush(stdout);
  fprintf(stderr, "<err %d>\n", rank);
  wait_for_all();
  end_if_due(argv, "during");
  if (getenv("ACTOR_READS") && rank == 0) {
    const int copy = open_own("input");
    char bytes[4096];
    for (ssize_t count; (count = read(STDIN_FILENO, bytes, sizeof bytes)) > 0;)
      if (write(copy, bytes, count) != count) return 98;
  }
  if (getenv("ACTOR_WAITS") && open_own("caught") >= 0) pause();
  if (getenv("ACTOR_CATCHES")) {
    const int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) signal(numbers[i], note_signal);
    caught_file = open_own("caught");
    while (!has_caught) pause_for(10);
  }
  if (uses_mpi) {
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
  }
  end_if_due(argv, "after");
  pause_for(getenv("ACTOR_WORKS") ? atoi(getenv("ACTOR_WORKS")) : 0);
  printf("<last %d>", rank);
  return close(open_own("done"));
}
