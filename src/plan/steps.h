#pragma once

#include "model/plan.h"
#include "plan/cpus.h"

namespace instep::plan {

// Adds the srun commands of a plan on the srun route, or on the native route in a step.
void add_steps(const Facts& facts, const CpuUse& use, bool names_hosts, Plan& plan);

}  // namespace instep::plan
