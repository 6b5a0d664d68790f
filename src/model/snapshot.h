#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace instep {

// Enough of a thread to unwind it later, while it runs on.
struct ThreadSnapshot {
  int id = 0;
  std::uint64_t program_counter = 0;
  std::uint64_t stack_pointer = 0;
  std::vector<std::uint64_t> registers;  // in DWARF's order; empty if it could not be stopped
  // The words of its stack that point to code or into the stack, by ascending address. Unwinding
  // needs no others, so the program's data stays where it is and a huge frame costs nothing.
  std::vector<std::uint64_t> addresses;
  std::vector<std::uint64_t> words;
  // The bytes from the stack pointer on. A loop's counter there tells work from a hang.
  std::string top;
};

struct ProcessSnapshot {
  int pid = 0;
  char state = '?';                     // the kernel's letter, before we touched it
  std::string maps;                     // the lines of /proc/PID/maps that name files
  std::vector<ThreadSnapshot> threads;  // the main one first
  std::string trouble;                  // why there are none
  int pause_microseconds = 0;           // at most this long, for any one thread
};

struct RankSnapshot {
  int world = 0;
  int rank = 0;
  ProcessSnapshot process;
  std::vector<ProcessSnapshot> earlier;
};

struct NodeSnapshot {
  std::string name;
  std::vector<RankSnapshot> ranks;
};

}  // namespace instep
