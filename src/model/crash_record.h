// What the crash hook leaves in a rank's memory for the agent to read, and how the two meet.
#pragma once

#include <csignal>
#include <cstdint>
#include <string_view>

namespace instep {

// Holds the agent's process id. The hook removes it, and its own part of the two lists.
constexpr const char* crash_hook_variable = "INSTEP_CRASH_HOOK";
constexpr const char* crash_hook_lists[] = {"LD_PRELOAD", "ASAN_OPTIONS"};

// These carry the hook to the MPI programs that they start.
inline bool is_shell_name(std::string_view name) {
  return name == "sh" || name == "bash" || name == "dash" || name == "zsh" || name == "ksh";
}

// It carries the record's address.
inline int crash_signal() { return SIGRTMAX - 1; }

struct CrashRecord {
  volatile int was_read = 0;  // the agent sets it
  int signal = 0;
  int code = 0;  // si_code
  int thread = 0;
  std::uint64_t address = 0;
  std::uint64_t stack_top = 0;
  std::uint64_t stack_bytes = 0;  // 0: unlimited
  std::uint64_t program_counter = 0;
  std::uint64_t stack_pointer = 0;
  int register_count = 0;
  std::uint64_t registers[32] = {};  // in DWARF's order
};

}  // namespace instep
