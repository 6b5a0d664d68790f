#pragma once

#include "model/command.h"
#include "model/facts.h"
#include "model/family_traits.h"

namespace instep {

struct PlannedNode {
  std::string name;
  int cpus = 0;           // the job's there; 0: unknown
  int slots = 0;          // how many ranks it has room for, spawned ones included
  int ranks = 0;          // 0: the launch leaves it free
  int cpus_per_rank = 0;  // 0: its ranks share all its CPUs
  int component = 0;
  bool even_share = false;   // nobody named cpus_per_rank, so the node may round it to cores
  int spawn_slots = 0;       // how many ranks it takes before spawned ones go on to the next node
  std::vector<int> claimed;  // the launch's among the job's CPUs there; empty: all of them
};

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

namespace plan {

// Throws Error if the request cannot be met.
Plan make_plan(const Facts& facts);

}  // namespace plan

}  // namespace instep
