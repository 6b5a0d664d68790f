#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

// Where ranks are: their processes, and their stacks once these have names.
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

struct Frame {
  std::string function;  // empty: no symbol covers the address
  std::string file;      // empty: no debug information
  int line = 0;
  std::string module;        // the base name of the program or library
  std::uint64_t offset = 0;  // in the module, as addr2line takes it; only without a function
  bool recursive = false;    // it stands for several equal frames in a row
  auto operator<=>(const Frame&) const = default;
};

// The process that does a rank's work, which may be a child of a wrapper.
struct RankProcess {
  int world = 0;
  int rank = 0;
  std::string host;
  int pid = 0;
  std::string state;  // "running", "in disk wait"
  auto operator<=>(const RankProcess&) const = default;
};

struct RankSpan {
  int world = 0;
  int first = 0;
  int last = 0;
  auto operator<=>(const RankSpan&) const = default;
};

// How many ranks did what while they were watched. All are 0 after a single look.
struct Motion {
  int still = 0;
  int busy = 0;  // they stayed in one place, but their variables changed
  int moved = 0;
  bool operator==(const Motion&) const = default;
};

enum class Hang { unknown, working, waiting, left_early, deadlock };

constexpr const char* has_ended = "has ended";

// Ranks that have the same stack.
struct StackGroup {
  std::vector<Frame> frames;  // the outermost first
  std::string trouble;        // why there are none
  std::vector<RankSpan> ranks;
  std::vector<std::string> hosts;
  std::vector<RankProcess> examples;  // the lowest few ranks
  Motion motion;
  bool operator==(const StackGroup&) const = default;
};

struct StackQuery {
  bool stacks = false;
  bool processes = false;
  int watch_milliseconds = 0;  // over which several looks show whether the ranks move
};

// An agent that is well answers sooner, whatever its ranks do.
constexpr std::chrono::seconds longest_stack_query(20);

// What a node, or a whole launch, answers. Only what was asked for is filled in.
struct StackReport {
  std::vector<StackGroup> groups;
  std::vector<RankProcess> processes;
  int longest_pause_microseconds = 0;
  bool lacks_py_spy = false;  // and a rank runs Python
};

// One launch of a job, as --stacks and --list-ranks show it.
struct LaunchStackReport {
  std::string launch;  // tells it from the job's other launches
  std::string program;
  int size = 0;
  StackReport ranks;
};

// One agent's part of that.
struct NodeAnswer {
  std::string node;
  LaunchStackReport launch;
};

// What became of a core.
struct CoreReport {
  std::string file;           // empty: none was found
  std::string handler;        // the program that the kernel gave it to
  std::string pattern;        // kernel.core_pattern
  std::vector<Frame> frames;  // of the thread that crashed, the outermost first
};

}  // namespace instep
