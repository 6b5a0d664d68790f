#pragma once

#include "model/plan.h"
#include "plan/cpus.h"

namespace instep::plan {

// Decides who binds the ranks, and how. Ranks that may spawn get their whole node, and so are no
// slice.
void choose_binding(const Facts& facts, CpuUse& use, Plan& plan);

}  // namespace instep::plan
