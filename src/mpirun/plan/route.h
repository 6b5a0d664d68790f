#pragma once

#include "mpirun/plan/plan.h"

namespace instep::plan {

// The srun argument or the variable that starts each task inside an image, as pyxis does.
std::optional<std::string> container_request(const Facts& facts);

// Sets the route, the plugin, the protocol and the agents' start, once the layout is settled, and
// says why other routes were passed over. Throws Error if none can serve, or the forced one cannot.
void choose_route(const Facts& facts, Plan& plan);

// Empty if one of Slurm's plugins can wire the library up, which `decision` then names.
std::string why_no_plugin_serves(const Facts& facts, Decision& decision);

// Whether all the ranks are on the host that mpirun runs on.
bool is_all_here(const Facts& facts, const Plan& plan);

// The vendor route. `reason` is why only the library's launcher will do. Throws Error if it was not
// found.
Plan hand_over(const Facts& facts, const std::string& reason);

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
