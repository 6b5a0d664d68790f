#pragma once

#include "model/library.h"
#include "model/topology.h"

namespace instep::binding {

// How many parts of that kind the node has.
int count_parts(const Topology& topology, Level level);

// What the dialect's own launcher does when nothing is asked. `ranks` counts the whole launch.
Binding default_binding(Dialect dialect, int ranks, bool oversubscribed);

// The CPUs of each of `ranks`, the world's ranks on this node in ascending order. An empty set
// leaves the rank unbound. Throws Error if the binding cannot be made inside `allowed`. Open MPI's
// defaults depend on `world_size`; without it, the last of `ranks` is taken as the world's last.
std::vector<CpuSet> bind_ranks(const Topology& topology, const CpuSet& allowed,
                               const Binding& binding, Dialect dialect,
                               const std::vector<int>& ranks, int world_size = 0);

}  // namespace instep::binding
