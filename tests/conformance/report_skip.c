/* Linked into MPICH's tests. One that finds no room to spawn would print "No Errors" untested. */
#include <stdio.h>

/* NOLINTBEGIN: the linker's --wrap chooses these names. */
int __real_MTestSpawnPossible(int* can_spawn);

int __wrap_MTestSpawnPossible(int* can_spawn) {
  const int errors = __real_MTestSpawnPossible(can_spawn);
  if (*can_spawn == 0) puts("skipped: the universe is full");
  return errors;
}
/* NOLINTEND */
