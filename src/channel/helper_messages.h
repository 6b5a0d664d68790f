#pragma once

#include "diagnose/causes/evidence.h"
#include "model/launch_spec.h"

// What a rank's helper and its node's agent say to each other.
namespace instep::channel {

// All that it takes to start a rank.
struct ExecSpec {
  std::string path;
  std::vector<std::string> argv;
  Environment environment;
  std::string directory;
  CallerState state;
  CpuSet cpus;               // empty: as inherited
  MemoryPolicy memory;       // with its NUMA nodes filled in
  std::vector<int> targets;  // the rank's number for each descriptor that comes with this
  int oom_score = 0;         // 0: as inherited
  bool own_group = false;
  bool starts_stopped = false;
  bool is_traced = false;  // by its parent's CrashTracer
  std::string node;        // for messages
  int agent = 0;           // its process, whose child py-spy must be allowed to read the rank
};

// The helper is to end, in this way.
struct Release {
  Ending ending;
};

// Under Yama only the rank's ancestors may take its snapshot.
struct Look {};

using ToHelper = std::variant<ExecSpec, Release, Look>;

namespace from_helper {

// PMI_FD comes with it, if there is one.
struct Arrival {
  Environment environment;
};

struct Started {
  int pid = 0;
};

struct NotStarted {
  int status = 0;
  std::string message;
  std::string advice;
};

struct Ended {
  Ending ending;
  ResourceUse use;
};

struct Signalled {
  int number = 0;
  bool by_parent = false;
};

// Its slurmstepd has died.
struct Orphaned {};

}  // namespace from_helper

// A StackQuery comes from `instep --stacks`, on the same socket, and gets a NodeAnswer.
using FromHelper = std::variant<from_helper::Arrival, from_helper::Started, from_helper::NotStarted,
                                from_helper::Ended, from_helper::Signalled, from_helper::Orphaned,
                                ProcessSnapshot, TracedCrash, StackQuery>;

}  // namespace instep::channel
