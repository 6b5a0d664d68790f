#pragma once

#include "mpirun/plan/plan.h"

namespace instep::plan {

// Adds the plan's srun command. Its tasks are the ranks' helpers on the srun route, the ranks on
// the direct route, and otherwise one agent for each node.
void add_step(const Facts& facts, Plan& plan);

}  // namespace instep::plan
