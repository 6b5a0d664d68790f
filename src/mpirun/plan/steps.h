#pragma once

#include "mpirun/plan/plan.h"

namespace instep::plan {

// The step through which Slurm's signals reach ranks that run in place.
void add_signal_step(const Facts& facts, Plan& plan);

// Adds the plan's srun command. Its tasks are the ranks' helpers on the srun route, the ranks on
// the direct route, and otherwise one agent for each node.
void add_step(const Facts& facts, Plan& plan);

// A step with one agent on each of these nodes of the plan.
Command step_for_agents(const Facts& facts, const Plan& plan, const std::vector<int>& nodes);

// What starts the agent on a host without Slurm.
Command remote_shell_for(const Facts& facts, const std::string& host);

}  // namespace instep::plan
