/* An MPI program that reports how it was launched, in one line for each rank, and then:
 *
 *   probe               finishes
 *   probe hold          adds bytes to the file ticks.RANK until a file "release" exists
 *   probe catch         holds, and prints "caught=SIGNAL by=RANK" for each signal
 *   probe read          prints "read=BYTES by=RANK" for its standard input
 *   probe chatter       prints lines for ever
 *   probe unflushed     prints a line without flushing it, and holds
 *
 * In these the last rank fails while the rest wait:
 *
 *   probe abort CODE    calls MPI_Abort
 *   probe exit CODE     exits without finalizing
 *   probe segv          dies of SIGSEGV
 *   probe hog           takes memory, up to 1 GiB
 *
 * Built with -DWITH_SPAWN, and only then, it refers to MPI_Comm_spawn:
 *
 *   probe spawn N            spawns N copies, merges with them and prints "merged=SIZE"
 *   probe spawn_multiple N   the same with two programs of N copies each
 *
 * SPAWN_PROGRAM names another program to spawn, and SPAWN_INFO has KEY=VALUE words for the call.
 * With CHILD_MODE=catch or exit, the children do that, as ranks 100 and up, once they have merged.
 * Their parents then catch signals too.
 */
#include "describe.h"
#include "hold.h"
/* After describe.h, which chooses the C library's features. */
#include "mpi_library.h"

static int rank, size;

static int attribute(int key) {
  int found, *value;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
  return found ? *value : -1;
}

static void report(void) {
  int local, local_rank, sum;
  MPI_Comm node;
#ifdef WITHOUT_SHARED_MEMORY
  unsigned color = 0;
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  for (const char* each = host; *each; ++each) color = color * 31 + *each;
  MPI_Comm_split(MPI_COMM_WORLD, color & 0x7fffffff, 0, &node);
#else
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
#endif
  MPI_Comm_size(node, &local);
  MPI_Comm_rank(node, &local_rank);
  MPI_Comm_free(&node);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("rank=%d size=%d sum=%d local_rank=%d local=%d app=%d", rank, size, sum, local_rank, local,
         attribute(MPI_APPNUM));
  if (getenv("SHOW_UNIVERSE")) printf(" universe=%d", attribute(MPI_UNIVERSE_SIZE));
  describe_process();
}

static void count_input(void) {
  long bytes = 0;
  while (getchar() != EOF) bytes++;
  printf("read=%ld by=%d\n", bytes, rank);
}

static void hog(void) {
  for (int mebibytes = 0; mebibytes < 1024; mebibytes++) {
    volatile char* block = malloc(1 << 20);
    for (int offset = 0; offset < 1 << 20; offset += 4096) block[offset] = 1;
  }
  hold(rank);
}

#ifdef WITH_SPAWN
static void act_as_child(void) {
  const char* mode = getenv("CHILD_MODE") ? getenv("CHILD_MODE") : "";
  if (strcmp(mode, "exit") == 0) _exit(3);
  if (strcmp(mode, "catch") == 0) catch_signals(100 + rank), hold(100 + rank);
}

static MPI_Info spawn_info(void) {
  MPI_Info info = MPI_INFO_NULL;
  if (!getenv("SPAWN_INFO")) return info;
  MPI_Info_create(&info);
  for (char *rest = strdup(getenv("SPAWN_INFO")), *value; (value = strsep(&rest, " "));) {
    const char* key = strsep(&value, "=");
    MPI_Info_set(info, key, value);
  }
  return info;
}

static int merge(MPI_Comm others, int is_child) {
  int merged;
  MPI_Comm both;
  MPI_Intercomm_merge(others, is_child, &both);
  if (is_child) act_as_child();
  MPI_Barrier(both);
  MPI_Comm_size(both, &merged);
  MPI_Comm_free(&both);
  MPI_Comm_disconnect(&others);
  return merged;
}

static void spawn(char* program, int count, int multiple) {
  MPI_Comm children;
  if (getenv("SPAWN_PROGRAM")) program = getenv("SPAWN_PROGRAM");
  if (multiple) {
    char* programs[] = {program, program};
    char *first[] = {"first", NULL}, *second[] = {"second one", NULL};
    char** arguments[] = {first, second};
    int counts[] = {count, count};
    MPI_Info hints[] = {MPI_INFO_NULL, MPI_INFO_NULL};
    MPI_Comm_spawn_multiple(2, programs, arguments, counts, hints, 0, MPI_COMM_WORLD, &children,
                            MPI_ERRCODES_IGNORE);
  } else {
    MPI_Comm_spawn(program, MPI_ARGV_NULL, count, spawn_info(), 0, MPI_COMM_WORLD, &children,
                   MPI_ERRCODES_IGNORE);
  }
  int merged = merge(children, 0);
  if (rank == 0) printf("merged=%d\n", merged);
}
#endif

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  const int value = argc > 2 ? atoi(argv[2]) : 0;

  MPI_Init(&argc, &argv);
  if (strcmp(mode, "unflushed") != 0) buffer_whole_reports();
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
#ifdef WITH_SPAWN
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) {
    printf("child=%d app=%d", rank, attribute(MPI_APPNUM));
    print_field("argument", 8, mode);
    describe_process();
    merge(parent, 1);
    return MPI_Finalize();
  }
#endif
  if (strcmp(mode, "catch") == 0 || getenv("CHILD_MODE")) catch_signals(rank);
  report();
  MPI_Barrier(MPI_COMM_WORLD);

#ifdef WITH_SPAWN
  if (strncmp(mode, "spawn", 5) == 0) spawn(argv[0], value, strcmp(mode, "spawn") != 0);
#endif
  if (strcmp(mode, "hold") == 0 || strcmp(mode, "catch") == 0) hold(rank);
  if (strcmp(mode, "read") == 0) count_input();
  if (strcmp(mode, "unflushed") == 0) puts("not flushed"), hold(rank);
  while (strcmp(mode, "chatter") == 0) puts("chatter");
  if (rank == size - 1) {
    if (strcmp(mode, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, value);
    if (strcmp(mode, "exit") == 0) _exit(value);
    if (strcmp(mode, "segv") == 0) signal(SIGSEGV, SIG_DFL), raise(SIGSEGV);
    if (strcmp(mode, "hog") == 0) hog();
  }
  fflush(stdout);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
