#pragma once

#include <string>
#include <vector>

#include "env/rank_environment.h"
#include "launch/binder.h"
#include "model/orders.h"
#include "os/cpu_claims.h"

namespace instep::launch {

// The ranks of the launched world that are on this node, and which of them this process starts.
struct NodeRanks {
  std::string node;
  std::vector<int> ranks;  // ascending
  std::size_t first = 0;
  std::size_t count = 0;
  int node_index = 0;
  int nodes = 1;
  int size = 0;

  env::RankPosition position(std::size_t index) const;
};

// Finds them from the variables of whoever started the helper, and fills in a layout that the
// orders left to Slurm. Throws Error if Slurm put this task elsewhere than planned.
NodeRanks find_own_ranks(Orders& orders, const Environment& environment);

struct Seating {
  std::vector<Seat> seats;  // for the ranks that this process starts
  os::CpuClaims claims;
  std::string warning;
};

Seating seat_own_ranks(const Orders& orders, const NodeRanks& own, const Environment& environment);

}  // namespace instep::launch
