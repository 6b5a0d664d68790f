// How the crash hook gets from a wrapper or a shell to the MPI program, and to nothing else: a
// script, a container and the program itself all see the variables that they would without it.
#pragma once

#include <alloca.h>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "model/crash_record.h"

namespace instep::rank {

// In a shell: the hook's own part of each list, and its variable. Otherwise empty.
inline char carried_parts[std::size(crash_hook_lists)][4096];
inline char carried_variable[64];

// Returns the agent's process id if this process is the one to watch, and otherwise 0.
inline int take_hook_from_environment() {
  constexpr const char* wrappers[] = {"env", "time", "timeout", "nice", "numactl", "taskset"};
  const auto is_us = [](const char* name) {
    return strcmp(name, program_invocation_short_name) == 0;
  };
  // bash has functions of these names, which do nothing this early.
  const auto set = reinterpret_cast<decltype(&setenv)>(dlsym(RTLD_NEXT, "setenv"));
  const auto unset = reinterpret_cast<decltype(&unsetenv)>(dlsym(RTLD_NEXT, "unsetenv"));
  const char* pid = getenv(crash_hook_variable);
  if (pid == nullptr || std::ranges::any_of(wrappers, is_us)) return 0;
  const int agent = static_cast<int>(strtol(pid, nullptr, 10));
  const bool is_shell = is_shell_name(program_invocation_short_name);
  if (is_shell)
    snprintf(carried_variable, sizeof carried_variable, "%s=%d", crash_hook_variable, agent);
  unset(crash_hook_variable);
  for (std::size_t i = 0; i < std::size(crash_hook_lists); ++i) {
    const char* list = getenv(crash_hook_lists[i]);
    if (list == nullptr) continue;
    const std::size_t length = strcspn(list, ":");
    if (is_shell)
      snprintf(carried_parts[i], sizeof carried_parts[i], "%.*s", static_cast<int>(length), list);
    list[length] == ':' ? set(crash_hook_lists[i], list + length + 1, 1)
                        : unset(crash_hook_lists[i]);
  }
  return is_shell ? 0 : agent;
}

// A program names its libraries near its start.
inline bool links_mpi(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  const auto size =
      static_cast<std::size_t>(std::clamp<off_t>(lseek(file, 0, SEEK_END), 0, 1 << 21));
  const void* bytes =
      size > EI_NIDENT ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close(file);
  if (bytes == MAP_FAILED) return false;
  const bool found =
      memcmp(bytes, ELFMAG "\2", SELFMAG + 1) == 0 && memmem(bytes, size, "\0libmpi", 7) != nullptr;
  munmap(const_cast<void*>(bytes), size);
  return found;
}

// A shell may call this after vfork, so it uses the stack alone.
inline int execute_with_hook(decltype(&execve) execute, const char* path, char* const* argv,
                             char* const* environment) {
  if (carried_variable[0] == '\0' || environment == nullptr || !links_mpi(path))
    return execute(path, argv, environment);
  std::size_t count = 0;
  while (environment[count] != nullptr) ++count;
  auto** entries =
      static_cast<char**>(alloca((count + std::size(crash_hook_lists) + 2) * sizeof(char*)));
  char** end = std::copy_n(environment, count, entries);
  for (std::size_t i = 0; i < std::size(crash_hook_lists); ++i) {
    const std::size_t length = strlen(crash_hook_lists[i]);
    char** place = std::find_if(entries, end, [&](const char* entry) {
      return strncmp(entry, crash_hook_lists[i], length) == 0 && entry[length] == '=';
    });
    const bool is_new = place == end;
    const char* rest = is_new ? "" : *place + length + 1;
    const std::size_t size = length + strlen(carried_parts[i]) + strlen(rest) + 3;
    *place = static_cast<char*>(alloca(size));
    snprintf(*place, size, "%s=%s%s%s", crash_hook_lists[i], carried_parts[i], is_new ? "" : ":",
             rest);
    end += is_new ? 1 : 0;
  }
  *end++ = carried_variable;
  *end = nullptr;
  return execute(path, argv, entries);
}

}  // namespace instep::rank
