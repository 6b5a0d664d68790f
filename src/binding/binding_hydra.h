#pragma once

#include "binding/binding_parts.h"

namespace instep::binding {

// Hydra's way: each rank gets `bind_to`, successive ranks start `map_by` apart, and both wrap
// round.
std::vector<CpuSet> bind_as_hydra(const Threads& threads, Parts bind_to, Parts map_by, int ranks);

}  // namespace instep::binding
