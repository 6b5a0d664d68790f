#pragma once

#include "model/topology.h"

namespace instep::os {

// The CPUs that this process may run on.
CpuSet allowed_cpus();

// The whole node, whatever part of it this process may use. It loads the hwloc module, and follows
// HWLOC_SYNTHETIC and HWLOC_XMLFILE as hwloc does.
Topology load_topology();

// The number of cores that `cpus` touch. It does not need hwloc.
int count_cores(const CpuSet& cpus);

}  // namespace instep::os
