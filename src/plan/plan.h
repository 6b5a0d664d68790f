#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/command.h"
#include "model/environment.h"
#include "model/facts.h"
#include "model/layout.h"
#include "model/orders.h"
#include "model/planned_node.h"

namespace instep {

struct Decision {
  std::string topic;   // "route", "library", "ranks"
  std::string choice;  // "srun"
  std::string reason;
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

  // Sets or removes a variable of the environment, and records why if that changes it.
  void change(const std::string& name, std::optional<std::string> value, std::string reason);
};

}  // namespace instep
