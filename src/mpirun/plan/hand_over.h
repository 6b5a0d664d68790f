// The vendor route: the library's launcher takes mpirun's place, in a cleaned environment.
#pragma once

#include "mpirun/plan/plan.h"

namespace instep::plan {

// `reason` is why only that launcher will do. Throws Error if it was not found.
Plan hand_over(const Facts& facts, const std::string& reason);

}  // namespace instep::plan
