#pragma once

#include <string>

#include "model/plan.h"

namespace instep::plan {

// The text of --explain.
std::string explain(const Facts& facts, const Plan& plan, bool colour);

}  // namespace instep::plan
