/* The MPI program that `instep --self-test` builds with the site's mpicc. Each rank describes
 * itself in one line, and then does what its argument names: streams, exit, abort, hold or spawn.
 * It refers to MPI_Comm_spawn only with -DSPAWN, since that changes how instep starts it. */
#define _GNU_SOURCE
#include <glob.h>
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static int rank, size;
static volatile sig_atomic_t caught;

/* How many of the paths hold `words` in their first bytes, or lead to a name that does. */
static int count_files(const char* pattern, const char* words) {
  glob_t found = {0};
  int count = 0;
  glob(pattern, 0, NULL, &found);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    char text[256] = "";
    FILE* file = readlink(found.gl_pathv[i], text, 255) > 0 ? NULL : fopen(found.gl_pathv[i], "r");
    const int is_there = file ? !*words || fgets(text, sizeof text, file) : *text;
    count += is_there && strstr(text, words);
    if (file) fclose(file);
  }
  globfree(&found);
  return count;
}

static int count_gpus(void) {
  const char* names[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"};
  for (int i = 0; i < 3; i++) {
    const char* list = getenv(names[i]);
    if (!list) continue;
    int count = *list && *list != '-' && strcmp(list, "NoDevFiles") != 0;
    while (*list) count += *list++ == ',';
    return count;
  }
  return count_files("/dev/nvidia[0-9]*", "") + count_files("/dev/dri/renderD*", "");
}

static void describe(void) {
  char host[256] = "", cpus[8192] = "";
  int sum = 0, used = 0;
  cpu_set_t allowed;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  gethostname(host, sizeof host - 1);
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (CPU_ISSET(cpu, &allowed)) used += sprintf(cpus + used, "%d,", cpu);
  }
  const int devices = count_files("/proc/self/fd/*", "/dev/infiniband/uverbs") +
                      count_files("/proc/self/fd/*", "/dev/hfi1") +
                      count_files("/proc/self/fd/*", "/dev/cxi");
  printf("rank=%d size=%d sum=%d host=%s online=%ld gpus=%d devices=%d ports=%d step=%s cpus=%s\n",
         rank, size, sum, getenv("SLURMD_NODENAME") ? getenv("SLURMD_NODENAME") : host,
         sysconf(_SC_NPROCESSORS_ONLN), count_gpus(), devices,
         count_files("/sys/class/infiniband/*/ports/*/state", ": ACTIVE"),
         getenv("SLURM_STEP_ID") ? getenv("SLURM_STEP_ID") : "none", cpus);
}

static void use_streams(void) {
  long bytes = 0;
  while (rank == 0 && getchar() != EOF) bytes++;
  /* Not among the long lines, which some launchers cut into. */
  if (rank == 0) fprintf(stderr, "input=%ld\n", bytes);
  for (int line = 0; line < 50; line++) printf("line=%01999d\n", rank);
  fprintf(stderr, "error=%d\n", rank);
}

static void count_signal(int number) { caught += number == SIGUSR1; }

__attribute__((noinline)) void wait_for_the_test(void) {
  signal(SIGUSR1, count_signal);
  printf("ready=%d\n", rank);
  for (int said = 0, naps = 0; naps < 6000; naps++) {
    struct timeval before, after;
    gettimeofday(&before, NULL);
    usleep(20000);
    gettimeofday(&after, NULL);
    if (after.tv_sec - before.tv_sec > 1) printf("paused=%d\n", rank);
    for (; said < caught; said++) printf("caught=%d\n", rank);
  }
}

#ifdef SPAWN
static void spawn(char* program) {
  MPI_Comm other, both;
  MPI_Comm_get_parent(&other);
  const int is_child = other != MPI_COMM_NULL;
  if (!is_child) {
    MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                   MPI_ERRCODES_IGNORE);
  }
  MPI_Intercomm_merge(other, is_child, &both);
  MPI_Comm_size(both, &size);
  if (!is_child && rank == 0) printf("merged=%d\n", size);
  MPI_Barrier(both);
  MPI_Comm_free(&both);
  MPI_Comm_disconnect(&other);
}
#endif

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  static char buffer[1 << 14];
  setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
#ifdef SPAWN
  spawn(argv[0]);
#else
  describe();
#endif
  if (strcmp(mode, "streams") == 0) use_streams();
  if (strcmp(mode, "hold") == 0) wait_for_the_test();
  if (strcmp(mode, "exit") == 0 && rank == size - 1) exit(3);
  if (strcmp(mode, "abort") == 0 && rank == size - 1) MPI_Abort(MPI_COMM_WORLD, 7);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("done=1\n");
  return MPI_Finalize();
}
