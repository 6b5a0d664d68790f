#pragma once

#include "mpirun/plan/plan.h"

namespace instep::plan {

// Sets the route, the plugin and the protocol of a plan whose layout is settled, and says why the
// other routes were passed over. Throws Error if none can serve, or the forced one cannot.
void choose_route(const Facts& facts, Plan& plan);

// Empty if one of Slurm's plugins can wire the library up, which `plugin` then names.
std::string why_no_plugin_serves(const Facts& facts, Decision& plugin);

// Whether all the ranks are on the host that mpirun runs on.
bool is_all_here(const Facts& facts, const Plan& plan);

// Whether a native launch runs in no step of its own.
bool runs_in_place(const Facts& facts, const Plan& plan);

}  // namespace instep::plan
