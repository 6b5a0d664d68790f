#pragma once

#include "plan/cpus.h"
#include "plan/plan.h"

namespace instep::plan {

// Adds the srun commands of a plan on the srun route, or on the native route in a step.
void add_steps(const Facts& facts, const CpuUse& use, bool names_hosts, Plan& plan);

}  // namespace instep::plan
