/* Prints all that a rank has been told: MPI's attributes and MPI_INFO_ENV as mpi.*, with Open MPI
 * how many ranks share each part of the node as share.* and PMIx's keys, and the variables that it
 * began with. With an argument, each rank writes to a file in that directory. */
#include "describe.h"
/* After describe.h, which chooses the C library's features. */
#include <dlfcn.h>

#include "mpi_library.h"

static void print_text(const char* prefix, const char* name, const char* value) {
  char field[256];
  print_field(field, snprintf(field, sizeof field, "%s%s", prefix, name), value);
}

static void print_sharers(const char* name, int type) {
  MPI_Comm part;
  int sharers = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, MPI_INFO_NULL, &part);
  if (part != MPI_COMM_NULL) MPI_Comm_size(part, &sharers), MPI_Comm_free(&part);
  printf(" share.%s=%d", name, sharers);
}

static void print_attribute(const char* name, int key) {
  int found, *value;
  MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
  if (found) printf(" mpi.%s=%d", name, *value);
}

static void print_info(void) {
  int count, found;
  char key[MPI_MAX_INFO_KEY + 1], value[1024];
  MPI_Info_get_nkeys(MPI_INFO_ENV, &count);
  for (int i = 0; i < count; i++) {
    MPI_Info_get_nthkey(MPI_INFO_ENV, i, key);
    MPI_Info_get(MPI_INFO_ENV, key, sizeof value - 1, value, &found);
    if (found) print_text("mpi.", key, value);
  }
}

#ifdef OPEN_MPI
#include <pmix.h>

/* Those that Open MPI 4 and 5 ask for. */
static const char* const job_keys[] = {PMIX_JOB_SIZE,
                                       PMIX_UNIV_SIZE,
                                       PMIX_MAX_PROCS,
                                       PMIX_NUM_NODES,
                                       PMIX_LOCAL_SIZE,
                                       PMIX_LOCAL_PEERS,
                                       PMIX_JOB_NUM_APPS,
                                       PMIX_APP_ARGV,
                                       PMIX_WDIR,
                                       PMIX_TMPDIR,
                                       PMIX_NSDIR,
                                       PMIX_TDIR_RMCLEAN,
                                       PMIX_CREDENTIAL,
                                       PMIX_NODE_OVERSUBSCRIBED,
                                       NULL};
static const char* const rank_keys[] = {
    PMIX_LOCAL_RANK,   PMIX_NODE_RANK,     PMIX_APPNUM,           PMIX_HOSTNAME,
    PMIX_NODEID,       PMIX_PROCDIR,       PMIX_CPUSET,           PMIX_LOCALITY_STRING,
    PMIX_PACKAGE_RANK, PMIX_REINCARNATION, PMIX_DEVICE_DISTANCES, NULL};

/* Through the libpmix that the library has loaded and initialized. */
static void print_keys(const char* const* keys, pmix_rank_t rank) {
  void* library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_NOLOAD);
  __typeof__(&PMIx_Get) get = library ? dlsym(library, "PMIx_Get") : NULL;
  pmix_proc_t owner = {.rank = rank};
  const pmix_info_t optional = {.key = PMIX_OPTIONAL, .value = {PMIX_BOOL, {.flag = true}}};
  snprintf(owner.nspace, sizeof owner.nspace, "%s", getenv("PMIX_NAMESPACE"));
  for (pmix_value_t* value; get && *keys; keys++) {
    if (get(&owner, *keys, &optional, 1, &value) != PMIX_SUCCESS || !value) continue;
    if (value->type == PMIX_STRING) {
      print_text("", *keys, value->data.string ? value->data.string : "");
    } else {
      printf(" %s=%u", *keys,
             value->type == PMIX_DATA_ARRAY ? (unsigned)value->data.darray->size
             : value->type == PMIX_BOOL     ? value->data.flag
             : value->type == PMIX_UINT16   ? value->data.uint16
                                            : value->data.uint32);
    }
  }
}
#endif

int main(int argc, char** argv) {
  int rank, size, count = 0;
  char path[4096];
  while (environ[count]) count++;
  char** at_start = calloc(count + 1, sizeof *at_start);
  while (count--) at_start[count] = strdup(environ[count]);

  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc > 1) {
    snprintf(path, sizeof path, "%s/%d", argv[1], rank);
    if (!freopen(path, "w", stdout)) MPI_Abort(MPI_COMM_WORLD, 1);
  }
  buffer_whole_reports();
  printf("rank=%d size=%d", rank, size);
  print_attribute("appnum", MPI_APPNUM);
  print_attribute("universe", MPI_UNIVERSE_SIZE);
  print_info();
  print_sharers("node", MPI_COMM_TYPE_SHARED);
#ifdef OPEN_MPI
  print_sharers("socket", OMPI_COMM_TYPE_SOCKET);
  print_sharers("numa", OMPI_COMM_TYPE_NUMA);
  print_sharers("l3", OMPI_COMM_TYPE_L3CACHE);
  print_sharers("l2", OMPI_COMM_TYPE_L2CACHE);
  print_sharers("core", OMPI_COMM_TYPE_CORE);
  print_sharers("thread", OMPI_COMM_TYPE_HWTHREAD);
  print_keys(job_keys, PMIX_RANK_WILDCARD);
  print_keys(rank_keys, rank);
#endif
  for (char** entry = at_start; argc > 1 && *entry; entry++) {
    const size_t length = strcspn(*entry, "=");
    print_field(*entry, length, *entry + length + 1);
  }
  printf("\n");
  fflush(stdout);
  return MPI_Finalize();
}
