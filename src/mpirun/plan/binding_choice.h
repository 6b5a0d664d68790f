#pragma once

#include "mpirun/plan/cpus.h"

namespace instep::plan {

// Decides how the agents bind the ranks.
void choose_binding(const Facts& facts, const CpuUse& use, Plan& plan);

}  // namespace instep::plan
