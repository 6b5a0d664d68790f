#pragma once

#include "mpirun/plan/plan.h"

namespace instep::plan {

// Throws Error if the request cannot be met.
Plan make_plan(const Facts& facts);

}  // namespace instep::plan
