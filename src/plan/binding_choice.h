#pragma once

#include "plan/cpus.h"
#include "plan/plan.h"

namespace instep::plan {

// Decides who binds the ranks, and how. Ranks that may spawn get their whole node, and so are no
// slice.
void choose_binding(const Facts& facts, CpuUse& use, Plan& plan);

}  // namespace instep::plan
