/* Prints the memory of its own that a PMIx client has, once it knows where the last rank is. */
#include <pmix.h>
#include <stdio.h>

int main(void) {
  pmix_proc_t self;
  pmix_value_t *size, *host;
  if (PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS) return 1;
  pmix_proc_t other = self;
  other.rank = PMIX_RANK_WILDCARD;
  if (PMIx_Get(&other, PMIX_JOB_SIZE, NULL, 0, &size) != PMIX_SUCCESS) return 1;
  other.rank = size->data.uint32 - 1;
  if (PMIx_Get(&other, PMIX_HOSTNAME, NULL, 0, &host) != PMIX_SUCCESS) return 1;
  char line[256];
  int kilobytes = 0;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "RssAnon: %d", &kilobytes);
  printf("size=%u last=%s kB=%d\n", size->data.uint32, host->data.string, kilobytes);
  return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
