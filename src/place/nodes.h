#pragma once

#include <vector>

#include "model/facts.h"
#include "model/layout.h"
#include "model/planned_node.h"

namespace instep::place {

struct Placement {
  std::vector<PlannedNode> nodes;  // with their slots and ranks
  Layout layout;
  std::vector<int> counts;  // of each program
  bool names_hosts = false;
  bool per_node = false;  // the request gave a count for each node
};

// Puts each rank on a node. Whether they fit the CPUs there is the planner's question.
Placement place_ranks(const Facts& facts);

}  // namespace instep::place
