#pragma once

#include "mpirun/plan/plan.h"
#include "quirks/quirks.h"

namespace instep::plan {

// Turns on the quirks that the launch needs and no setting forbids, and gives each its line of
// --explain. Call it once the shape is chosen.
void choose_workarounds(const Facts& facts, Plan& plan);

}  // namespace instep::plan
