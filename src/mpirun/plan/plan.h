#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/claim.h"
#include "model/command.h"
#include "model/environment.h"
#include "model/facts.h"
#include "model/family_traits.h"
#include "model/launch_spec.h"
#include "model/layout.h"
#include "model/planned_node.h"

namespace instep {

struct Decision {
  std::string topic;   // "route", "library", "ranks"
  std::string choice;  // "srun"
  std::string reason;
};

// A command's variables, and how they differ from those that it was planned from.
struct PlannedEnvironment {
  Environment variables;
  std::vector<EnvironmentChange> changes;

  // Sets or removes a variable, and records why if that changes it.
  void change(const std::string& name, std::optional<std::string> value, std::string reason,
              bool only_for_srun = false);
};

// A launch, decided. --dry-run prints it, and a launch runs it.
struct Plan {
  Route route = Route::srun;
  std::string plugin;  // srun's --mpi, where the ranks are Slurm's tasks
  // All the job's nodes in Slurm's order, used or not; without a job, the hosts in play.
  std::vector<PlannedNode> nodes;
  LaunchSpec spec;  // its layout's indexes are into `nodes`

  FamilyTraits endings;  // of the launcher that says when a rank's end ends the others
  Claims claims;
  bool is_crowded = false;  // other launches of the job need some of the CPUs that it needs

  std::optional<Command> step;         // srun; none: the launch makes no step
  std::optional<Command> signal_step;  // srun, for ranks that run in place
  Environment signal_steps_variables;
  PlannedEnvironment environment;
  std::vector<Variable> restored_here;  // as LaunchSpec::restored, but on the caller's node alone
  std::optional<Command> vendor;        // the library's launcher, which takes mpirun's place

  std::vector<Decision> decisions;
  std::vector<std::string> warnings;  // one line each
};

// Their places among the plan's nodes.
std::vector<int> nodes_with_ranks(const Plan& plan);

// The part of each of the plan's nodes, for its agent.
std::vector<NodeSpec> node_specs(const Facts& facts, const Plan& plan);

}  // namespace instep
