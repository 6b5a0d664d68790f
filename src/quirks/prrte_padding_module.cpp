// Preloaded into Open MPI 5's launcher and daemons. When ranks spawn or connect, PRRTE 3.0 makes an
// array of one pmix_info_t and then reads and clears a second, which often kills the daemon. This
// gives such arrays an empty second element.
#include <dlfcn.h>
#include <pmix_common.h>

#include <cstdlib>
#include <cstring>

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
