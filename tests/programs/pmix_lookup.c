/* Rank 0 waits for a name that rank 1 publishes, and then for one that nobody does. */
#include <pmix.h>
#include <stdio.h>
#include <string.h>

static int look_up(const char* key, int seconds) {
  const bool waits = true;
  pmix_info_t hints[2];
  pmix_pdata_t found = {0};
  strcpy(found.key, key);
  PMIx_Info_load(&hints[0], PMIX_WAIT, &waits, PMIX_BOOL);
  PMIx_Info_load(&hints[1], PMIX_TIMEOUT, &seconds, PMIX_INT);
  return PMIx_Lookup(&found, 1, hints, 2) == PMIX_SUCCESS;
}

int main(void) {
  pmix_proc_t self;
  if (PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS) return 1;
  if (self.rank == 0) {
    const int found = look_up("name", 30);
    printf("found=%d absent=%d\n", found, look_up("absent", 1));
  } else {
    pmix_info_t name;
    PMIx_Info_load(&name, "name", "value", PMIX_STRING);
    if (PMIx_Publish(&name, 1) != PMIX_SUCCESS) return 1;
  }
  PMIx_Fence(NULL, 0, NULL, 0);
  return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
