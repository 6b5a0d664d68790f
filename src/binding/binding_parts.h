#pragma once

#include <string>
#include <vector>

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

}  // namespace instep::binding
