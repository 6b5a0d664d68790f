#pragma once

#include "model/library.h"
#include "model/topology.h"

// What the ways of binding share.
namespace instep::binding {

// Some of a node's hardware threads, in logical order.
using Threads = std::vector<Topology::Thread>;

Threads threads_among(const Threads& threads, const CpuSet& cpus);

// `threads` by the part that holds them. Throws Error if the node has no parts of that kind.
std::vector<Threads> parts_of(const Threads& threads, Level level);

// The kernel's numbers, ascending.
CpuSet cpus_of(const Threads& threads);

// "1 core", "2 NUMA domains".
std::string counted_parts(std::size_t count, Level level);

// Whether the binding counts hardware threads or cores.
Level cpu_level(const Binding& binding);

// Hydra's way: each rank gets `bind_to`, successive ranks start `map_by` apart, and both wrap
// round.
std::vector<CpuSet> bind_as_hydra(const Threads& threads, Parts bind_to, Parts map_by, int ranks);

// Open MPI's way: ranks are mapped to parts, where each takes up CPUs, then bound to the parts that
// hold those CPUs, then numbered. What `binding` leaves open follows the dialect's version, and the
// size of the whole launch.
std::vector<CpuSet> bind_as_openmpi(const Threads& threads, const Binding& binding, Dialect dialect,
                                    int ranks, int world_size);

}  // namespace instep::binding
