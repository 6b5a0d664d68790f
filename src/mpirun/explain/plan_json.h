#pragma once

#include <string>

#include "mpirun/plan/plan.h"

namespace instep::explain {

// The text of --dry-run=json.
std::string to_json(const Facts& facts, const Plan& plan);

// The same for a line that the library's launcher runs alone, and for which there is no plan.
std::string bypass_to_json(const std::vector<std::string>& argv, const std::string& reason);

}  // namespace instep::explain
