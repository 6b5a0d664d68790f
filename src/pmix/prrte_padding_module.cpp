// Preloaded into Open MPI 5's launcher and daemons. When spawned ranks connect, PRRTE 3.0 makes an
// array of one pmix_info_t and then reads and clears a second, which often kills the daemon. This
// gives such arrays an empty second element.
#include <dlfcn.h>
#include <pmix_common.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

// A daemon's ranks inherit its environment, so it takes this module, the last, off the list.
__attribute__((constructor)) static void hide_from_ranks() {
  char* const list = std::getenv("LD_PRELOAD");
  if (list == nullptr || std::strcmp(program_invocation_short_name, "prted") != 0) return;
  if (char* const separator = std::strrchr(list, ':')) {
    *separator = '\0';
  } else {
    unsetenv("LD_PRELOAD");
  }
}

extern "C" __attribute__((visibility("default"))) pmix_info_t* PMIx_Info_create(size_t count) {
  auto* const create =
      reinterpret_cast<decltype(&PMIx_Info_create)>(dlsym(RTLD_NEXT, "PMIx_Info_create"));
  pmix_info_t* const array = create(count);
  if (count != 1 || array == nullptr) return array;
  auto* const padded = static_cast<pmix_info_t*>(std::realloc(array, 2 * sizeof *array));
  if (padded == nullptr) return array;
  std::memset(&padded[1], 0, sizeof *padded);
  return padded;
}
