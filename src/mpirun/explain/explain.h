#pragma once

#include <string>

#include "mpirun/plan/plan.h"

namespace instep::explain {

// The text of --explain.
std::string explain(const Facts& facts, const Plan& plan, bool colour);

}  // namespace instep::explain
