#pragma once

#include <vector>

#include "model/allocation.h"
#include "model/claim.h"
#include "model/planned_node.h"

// How a launch finds its place beside the other launches of its job.
namespace instep::plan {

// What the other launches hold of one node.
struct NodeLoad {
  int ranks = 0;
  int needed_cpus = 0;
  std::vector<int> holders;  // of each of the job's CPUs there; empty: none has any
};

// For each of the job's nodes.
std::vector<NodeLoad> load_by_node(const Allocation& job, const Claims& claims);

// How many of a launch's `ranks` each node may take. Idle CPUs come first, in the nodes' order;
// after them, the least loaded nodes. Each rank needs `width` CPUs.
std::vector<int> room_beside(const std::vector<NodeLoad>& loads,
                             const std::vector<PlannedNode>& nodes, int ranks, int width);

// `width` of a node's `cpus` for each rank, ascending: the least held, and of those the ones on
// the least held cores.
std::vector<int> take_cpus(const NodeLoad& load, int cpus, int cpus_per_core, int ranks, int width);

}  // namespace instep::plan
