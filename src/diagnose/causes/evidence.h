// The facts that are gathered when a launch fails or stalls. Causes are judged from these alone.
#pragma once

#include <csignal>
#include <variant>

#include "diagnose/stacks/merge/stacks.h"
#include "model/error.h"
#include "model/network.h"
#include "model/world.h"

namespace instep {

struct RankUsage {
  int world = 0;
  int rank = 0;
  std::string host;
  int status = 0;
  ResourceUse use;
};

struct Cause {
  std::string name;  // stable, for the JSON and the site's record
  std::string text;
  std::string remedy;
  bool is_headline = false;  // it stands in place of the news of the first rank's end
};

struct FileSystemUse {
  std::string path;  // a directory in it
  long long size_bytes = 0;
  long long free_bytes = 0;
  bool is_read_only = false;
};

// Of the nearest cgroup around the ranks that has a limit.
struct GroupMemory {
  long long limit_bytes = 0;  // 0: there is none
  long long peak_bytes = 0;   // 0: the kernel does not tell
  long long file_bytes = 0;   // held by files in memory, as in /dev/shm
  long long kills = 0;        // for lack of memory
};

constexpr bool is_crash_signal(int number) {
  return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
         number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}

// What --crash-frames showed of the signal that killed a process.
struct Fault {
  int signal = 0;  // 0: nothing was seen
  bool in_main_thread = true;
  long long overflowed_stack_bytes = 0;  // the stack's size, if the fault is past its end
  std::string mapped_file;               // in which a bus error fell
  long long mapped_offset = 0;
  bool is_unknown_instruction = false;  // rather than a trap that the compiler put there
  // These two are looked up later, since asking a file system may hang.
  bool is_past_end_of_file = false;
  FileSystemUse file_system;
};

struct TracedCrash {
  Fault fault;
  ProcessSnapshot process;
};

struct Crash {
  RankId rank;
  int pid = 0;  // of the process that crashed, which may be a child of the rank's
  bool dumped_core = false;
  Fault fault;
  CoreReport core;
};

struct FileSize {
  std::string path;
  long long bytes = -1;  // -1: it is missing
};

struct NodeEvidence {
  std::string node;
  std::optional<Crash> crash;  // of the node's first rank to fail
  GroupMemory memory;
  long long total_bytes = 0;
  long long available_bytes = 0;
  std::string cpu;                        // its model; empty: the rest is unknown too
  std::vector<std::string> cpu_features;  // those that compilers pick instructions by
  int cpus = 0;                           // that the running ranks may use
  int running_ranks = 0;
  int busy_threads = 0;
  std::vector<FileSystemUse> file_systems;
  std::vector<FileSize> files;       // the MPI library and the programs
  std::vector<std::string> stopped;  // "the helper of rank 1 (pid 4711)"
  FabricPorts ports;
};

// The part of the gathering that reads files, which may hang. `evidence` has their paths.
struct EvidenceRequest {
  NodeEvidence evidence;
  ProcessSnapshot crashed;  // without threads if it was not traced
  std::string directory;    // where that rank started
};

// What instep-unwind is asked.
using UnwindRequest = std::variant<NodeSnapshot, EvidenceRequest>;

// A launch that has failed, as mpirun saw it.
struct Incident {
  int status = 0;
  bool is_stuck = false;       // it stalled, or ran out of time
  bool is_loss = false;        // what failed first is a part of instep or Slurm, and no rank
  std::optional<RankId> rank;  // the first to fail
  std::string node;            // where the first failure was
  int signal = 0;              // that killed it
  std::vector<std::string> failed_nodes;              // where ranks failed by themselves
  std::vector<RankUsage> largest_ranks;               // of each node
  std::vector<NodeEvidence> nodes;                    // that could be asked
  std::string library_clash;                          // see MpiLibrary
  std::vector<DuplicateAddress> duplicate_addresses;  // that the library was not kept from
  std::string job;
  bool slurm_sent_sigterm = false;
  std::string slurm_cancellation;  // slurmstepd's line on the step's end
  bool slurm_saw_lack_of_memory = false;
  std::string memory_request;  // as in "--mem=4000M"
  Hang hang = Hang::unknown;   // as the stacks showed, or the ranks' recent output
  bool traces_crashes = false;
  std::optional<unsigned long long> stack_limit, cpu_time_limit,
      file_size_limit;  // none: unlimited
};

}  // namespace instep
