#pragma once

#include "model/facts.h"
#include "mpirun/plan/plan.h"

namespace instep::plan {

// On the srun route each rank is the child of its own task, so that Slurm's figures for each task
// are true. This makes a node's agent the parent of all its ranks where they need that more.
void choose_ranks_parent(const Facts& facts, Plan& plan);

}  // namespace instep::plan
