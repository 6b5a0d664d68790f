#pragma once

#include "mpirun/plan/cpus.h"

namespace instep::plan {

// The placement that starts on the caller's node, and keeps out of the way of the job's other
// launches. None if the launch has no choice of nodes, or `alone` does both.
std::optional<Placement> place_beside_others(const Facts& facts, const Placement& alone,
                                             const CpuUse& use);

// Chooses the launch's CPUs on each of its nodes, and writes its entry for the job's ledger.
void claim_cpus(const Facts& facts, const CpuUse& use, Plan& plan);

}  // namespace instep::plan
