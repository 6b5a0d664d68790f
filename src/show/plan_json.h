#pragma once

#include <string>

#include "plan/plan.h"

namespace instep::show {

// The text of --dry-run=json.
std::string to_json(const Facts& facts, const Plan& plan);

}  // namespace instep::show
