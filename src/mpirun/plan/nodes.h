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

}  // namespace instep::plan
