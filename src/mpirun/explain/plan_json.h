#pragma once

#include <string>

#include "mpirun/plan/plan.h"

namespace instep::explain {

// The text of --dry-run=json.
std::string to_json(const Facts& facts, const Plan& plan);

}  // namespace instep::explain
