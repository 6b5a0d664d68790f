#pragma once

#include "binding/binding_parts.h"
#include "model/library.h"

namespace instep::binding {

// Open MPI's way: ranks are mapped to parts, where each takes up CPUs, then bound to the parts that
// hold those CPUs, then numbered. What `binding` leaves open follows the dialect's version, and the
// size of the whole launch.
std::vector<CpuSet> bind_as_openmpi(const Threads& threads, const Binding& binding, Dialect dialect,
                                    int ranks, int world_size);

}  // namespace instep::binding
