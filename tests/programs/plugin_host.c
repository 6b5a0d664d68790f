/* Runs the main function of the shared library that its first argument names, as an interpreter
 * runs a package such as Rmpi. Its own symbols say nothing of the calls that will be made. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* plugin = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  if (!plugin) return fprintf(stderr, "%s\n", dlerror()), 1;
  int (*run)(int, char**) = (int (*)(int, char**))dlsym(plugin, "main");
  return run(argc - 1, argv + 1);
}
