#pragma once

#include <string>
#include <vector>

namespace instep {

// What one launch holds of a job's node, as the job's ledger records it.
struct NodeClaim {
  std::string node;
  int ranks = 0;
  int needed_cpus = 0;    // fewer than it holds, if it only spreads over idle ones
  std::vector<int> cpus;  // among the job's CPUs there, from 0; empty: all of them
  bool operator==(const NodeClaim&) const = default;
};

using Claims = std::vector<NodeClaim>;

}  // namespace instep
