/* Two PMIx clients meet at a fence without data, as Open MPI's ranks do at the end of MPI_Init.
 * In each round one comes late, and each prints how often it got through before the other came. */
#include <pmix.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
  pmix_proc_t self;
  int early = 0;
  if (PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS) return 1;
  for (unsigned round = 0; round < 10; round++) {
    char own[32], other[32];
    snprintf(own, sizeof own, "came.%u.%u", round, self.rank);
    snprintf(other, sizeof other, "came.%u.%u", round, 1 - self.rank);
    if (round % 2 == self.rank) usleep(10000);
    fclose(fopen(own, "w"));
    if (PMIx_Fence(NULL, 0, NULL, 0) != PMIX_SUCCESS) return 1;
    early += access(other, F_OK) != 0;
  }
  printf("early=%d\n", early);
  return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
