/* Wires up through Slurm's libpmi2, a PMI-2 client that we did not write. Each rank publishes a
 * value and prints its neighbour's. On several nodes, the argument is the number of ranks on each.
 */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                         \
  if ((call) != PMI2_SUCCESS) {             \
    fprintf(stderr, "failed: %s\n", #call); \
    exit(1);                                \
  }

int main(int argc, char** argv) {
  int spawned, size, rank, app, length, found;
  char job[PMI2_MAX_VALLEN], key[PMI2_MAX_KEYLEN];
  char value[PMI2_MAX_VALLEN], shared[PMI2_MAX_VALLEN], mapping[PMI2_MAX_VALLEN];

  CHECK(PMI2_Init(&spawned, &size, &rank, &app));
  CHECK(PMI2_Job_GetId(job, sizeof job));
  CHECK(PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found));
  long per_node = argc > 1 ? strtol(argv[1], NULL, 10) : size;
  if (rank % per_node == 0) CHECK(PMI2_Info_PutNodeAttr("segment", "from-0"));
  CHECK(PMI2_Info_GetNodeAttr("segment", shared, sizeof shared, &found, 1));
  sprintf(key, "key-%d", rank);
  sprintf(value, "from-%d", rank);
  CHECK(PMI2_KVS_Put(key, value));
  CHECK(PMI2_KVS_Fence());
  sprintf(key, "key-%d", (rank + 1) % size);
  CHECK(PMI2_KVS_Get(job, PMI2_ID_NULL, key, value, sizeof value, &length));
  printf("rank=%d size=%d app=%d neighbour=%s shared=%s mapping=%s\n", rank, size, app, value,
         shared, mapping);
  CHECK(PMI2_Finalize());
  return 0;
}
