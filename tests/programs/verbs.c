/* Opens the first RDMA device, makes a completion queue and registers a buffer, as MPI_Init does.
 *
 * A real adapter's driver counts a queue as locked memory. Soft RoCE's does not, so this locks its
 * future mappings, the queue among them. The registration is counted without that help.
 */
#include "describe.h"
/* After describe.h, which chooses the C library's features. */
#include <infiniband/verbs.h>
#include <sys/mman.h>

int main(void) {
  static char buffer[1 << 20];
  struct ibv_device** devices = ibv_get_device_list(NULL);
  struct ibv_context* device = devices && *devices ? ibv_open_device(*devices) : NULL;
  if (!device) return perror("cannot open a device"), 2;

  const void* region = ibv_reg_mr(ibv_alloc_pd(device), buffer, sizeof buffer, 0);
  if (!region) perror("cannot register memory");
  mlockall(MCL_FUTURE);
  const void* queue = ibv_create_cq(device, 4096, NULL, NULL, 0);
  if (!queue) perror("cannot create cq");
  munlockall();

  buffer_whole_reports();
  printf("rank=%s", getenv("SLURM_PROCID"));
  describe_process();
  return !region || !queue;
}
