#pragma once

#include <string>

#include "model/plan.h"

namespace instep::plan {

// The text of --dry-run=json.
std::string to_json(const Facts& facts, const Plan& plan);

}  // namespace instep::plan
