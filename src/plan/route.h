#pragma once

#include "plan/plan.h"

namespace instep::plan {

// Sets the route, the plugin and the protocol of a plan whose layout is settled, and says why the
// other routes were passed over. Throws Error if none can serve, or the forced one cannot.
void choose_route(const Facts& facts, Plan& plan);

// Whether a native launch runs as the launcher's children, in no step of its own.
bool runs_in_place(const Facts& facts, const Plan& plan);

}  // namespace instep::plan
