#pragma once

#include <string>

#include "mpirun/plan/plan.h"

namespace instep::explain {

// What --display-allocation, --display-map and -print-rank-map print before the launch. Empty if
// the request has none of them.
std::string requested_displays(const Facts& facts, const Plan& plan);

}  // namespace instep::explain
