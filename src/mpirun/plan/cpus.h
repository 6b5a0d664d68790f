#pragma once

#include "mpirun/plan/nodes.h"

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

// Decides how the agents bind the ranks.
void choose_binding(const Facts& facts, const CpuUse& use, Plan& plan);

// The placement that starts on the caller's node, and keeps out of the way of the job's other
// launches. None if the launch has no choice of nodes, or `alone` does both.
std::optional<Placement> place_beside_others(const Facts& facts, const Placement& alone,
                                             const CpuUse& use);

// Chooses the launch's CPUs on each of its nodes, and writes its entry for the job's ledger.
void claim_cpus(const Facts& facts, const CpuUse& use, Plan& plan);

}  // namespace instep::plan
