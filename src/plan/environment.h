#pragma once

#include "plan/cpus.h"
#include "plan/plan.h"

namespace instep::plan {

// Gives the plan the caller's variables, cleaned by the rules, with those that the library needs.
void prepare_environment(const Facts& facts, const CpuUse& use, bool through_srun, Plan& plan);

}  // namespace instep::plan
