#pragma once

#include <string>

#include "plan/plan.h"

namespace instep::show {

// The text of --explain.
std::string explain(const Facts& facts, const Plan& plan, bool colour);

}  // namespace instep::show
