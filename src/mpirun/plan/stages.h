// The stages of make_plan() that nothing else calls: nodes, CPUs and variables.
#pragma once

#include "mpirun/plan/plan.h"

namespace instep::plan {

struct Placement {
  std::vector<PlannedNode> nodes;  // with their slots and ranks
  Layout layout;
  std::vector<int> counts;  // of each program
  bool names_hosts = false;
  bool per_node = false;  // the request gave a count for each node

  long long slots() const { return sum_of(map_list(nodes, &PlannedNode::slots)); }
};

// Among the job's nodes. None on a login node, or outside a job.
std::optional<std::size_t> index_of_caller(const Facts& facts);

// Puts each rank on a node. Whether they fit the CPUs there is the planner's question.
// `room`, if given, is how many ranks each of the job's nodes may take, in place of its slots.
Placement place_ranks(const Facts& facts, const std::vector<int>& room = {});

// How a launch uses the CPUs of its nodes.
struct CpuUse {
  bool is_slice = false;        // it takes a part of the job, and leaves the rest to other launches
  bool oversubscribed = false;  // some node has more ranks than CPUs
  int width = 1;                // the CPUs that each rank needs, where that is the same everywhere
  bool width_is_named = false;  // by the job, the command line or OMP_NUM_THREADS
};

// Sets the CPUs for each rank on each of the plan's nodes, and says why. Refuses or warns if there
// are too few.
CpuUse share_cpus(const Facts& facts, const Placement& placement, Plan& plan);

// Decides how the agents bind the ranks.
void choose_binding(const Facts& facts, const CpuUse& use, Plan& plan);

// The placement that starts on the caller's node, and keeps out of the way of the job's other
// launches. None if the launch has no choice of nodes, or `alone` does both.
std::optional<Placement> place_beside_others(const Facts& facts, const Placement& alone,
                                             const CpuUse& use);

// Chooses the launch's CPUs on each of its nodes, and writes its entry for the job's ledger.
void claim_cpus(const Facts& facts, const CpuUse& use, Plan& plan);

// A variable as the program's ranks would see it; empty if it is not set.
std::string value_for(const Segment& segment, const Environment& caller, std::string_view name);

// Gives the plan the caller's variables, cleaned by the rules.
void clean_environment(const Facts& facts, Plan& plan);

// The same with those that the library needs, and lists those that the ranks get back.
void prepare_environment(const Facts& facts, Plan& plan);

}  // namespace instep::plan
