#pragma once

#include <vector>

#include "model/locality.h"
#include "model/topology.h"

namespace instep::binding {

// For those of a node's `ranks` that are bound, which is where `cpus` is not empty.
std::vector<Locality> localities(const Topology& topology, const std::vector<int>& ranks,
                                 const std::vector<CpuSet>& cpus);

}  // namespace instep::binding
