#pragma once

#include <string>

#include "plan/plan.h"

namespace instep::show {

// What --display-allocation, --display-map and -print-rank-map print before the launch. Empty if
// the request has none of them.
std::string requested_displays(const Facts& facts, const Plan& plan);

}  // namespace instep::show
