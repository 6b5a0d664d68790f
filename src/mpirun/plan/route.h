#pragma once

#include "mpirun/plan/plan.h"

namespace instep::plan {

// The srun argument or the variable that starts each task inside an image, as pyxis does.
std::optional<std::string> container_request(const Facts& facts);

// Sets the route, the plugin, the protocol and the agents' start, once the layout is settled, and
// says why other routes were passed over. Throws Error if none can serve, or the forced one cannot.
void choose_route(const Facts& facts, Plan& plan);

// Empty if one of Slurm's plugins can wire the library up, which `plugin` then names.
std::string why_no_plugin_serves(const Facts& facts, Decision& plugin);

// Whether all the ranks are on the host that mpirun runs on.
bool is_all_here(const Facts& facts, const Plan& plan);

// The vendor route. `reason` is why only the library's launcher will do. Throws Error if it was not
// found.
Plan hand_over(const Facts& facts, const std::string& reason);

}  // namespace instep::plan
