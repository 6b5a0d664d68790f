#pragma once

#include "mpirun/plan/plan.h"

namespace instep::plan {

// Gives the plan the caller's variables, cleaned by the rules.
void clean_environment(const Facts& facts, Plan& plan);

// The same with those that the library needs,
// and lists those that the ranks get back.
void prepare_environment(const Facts& facts, Plan& plan);

}  // namespace instep::plan
