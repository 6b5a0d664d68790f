#pragma once

#include "mpirun/plan/nodes.h"
#include "mpirun/plan/plan.h"

namespace instep::plan {

// How a launch uses the CPUs of its nodes.
struct CpuUse {
  bool is_slice = false;        // it takes a part of the job, and leaves the rest to other launches
  bool oversubscribed = false;  // some node has more ranks than CPUs
  int width = 1;                // the CPUs that each rank needs, where that is the same everywhere
  bool width_is_named = false;  // by the job, the command line or OMP_NUM_THREADS
};

// Sets the CPUs for each rank on each of the plan's nodes, and says why. Refuses or warns if there
// are too few.
CpuUse share_cpus(const Facts& facts, const Placement& placement, Plan& plan);

}  // namespace instep::plan
