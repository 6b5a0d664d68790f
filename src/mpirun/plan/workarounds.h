#pragma once

#include "model/workarounds.h"
#include "mpirun/plan/plan.h"

// Which launches need which workaround. Ask once the route is chosen.
namespace instep::plan {

// Whether the launch needs it, and no setting has turned it off.
bool uses(Workaround workaround, const Facts& facts, const Plan& plan);

// Tells the nodes theirs, and gives each that the launch needs its line of --explain.
void choose_workarounds(const Facts& facts, Plan& plan);

}  // namespace instep::plan
