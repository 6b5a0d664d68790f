#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/allocation.h"
#include "model/environment.h"
#include "model/layout.h"
#include "model/library.h"
#include "model/orders.h"
#include "model/request.h"
#include "model/settings.h"

namespace instep {

// The host that instep was called on.
struct Machine {
  std::string name;                    // Slurm's name for it, if it is a node
  std::vector<std::string> addresses;  // its other names, where a host list needs them
  int cpus = 1;                        // hardware threads that this process may use
  int cores = 1;
  int parts_per_node = 1;     // sockets or the like, where the launch puts so many ranks on each
  std::string directory;      // the caller's
  std::string helper;         // the rank helper's path
  std::string prrte_padding;  // the path of the module that mends Open MPI 5's spawn
};

// Everything that a plan depends on.
struct Facts {
  Request request;
  Settings settings;
  MpiLibrary library;
  std::optional<std::string> vendor_launcher;
  std::optional<Allocation> job;
  SlurmSite slurm;
  Machine machine;
  Environment environment;
};

struct Command {
  std::vector<std::string> argv;
  // Texts that the command reads as /dev/fd/3, /dev/fd/4 and so on. Each ends in a newline,
  // but for an empty one, which stands for another copy of what the launcher sends to srun.
  std::vector<std::string> files;
  // Orders too long for an argument list. They reach the helper on its standard input.
  std::vector<std::string> orders_on_input;
};

inline std::string attached_file_path(std::size_t index) {
  return "/dev/fd/" + std::to_string(3 + index);
}

struct Decision {
  std::string topic;   // "route", "library", "ranks"
  std::string choice;  // "srun"
  std::string reason;
};

struct PlannedNode {
  std::string name;
  int cpus = 0;           // the job's there; 0: unknown
  int slots = 0;          // how many ranks it has room for, spawned ones included
  int ranks = 0;          // 0: the launch leaves it free
  int cpus_per_rank = 0;  // 0: its ranks share all its CPUs
  int component = 0;
};

// A launch, decided. --dry-run prints it, and a launch runs it.
struct Plan {
  Route route = Route::srun;
  std::string plugin;  // srun's --mpi, on the srun route
  // All the job's nodes in Slurm's order, used or not; without a job, the hosts in play.
  std::vector<PlannedNode> nodes;
  Layout layout;  // its indexes are into `nodes`
  Orders orders;
  // The first is the plan. The next is tried if Slurm finds the CPUs taken. None: run in place.
  std::vector<Command> attempts;
  Environment environment;                 // the command's
  std::vector<EnvironmentChange> changes;  // how that differs from the caller's
  std::vector<Decision> decisions;
  std::vector<std::string> warnings;  // one line each
};

}  // namespace instep
