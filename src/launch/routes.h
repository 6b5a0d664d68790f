#pragma once

#include "os/process.h"
#include "plan/plan.h"

// Each of these runs a plan to its end, and returns the launch's exit status.
namespace instep::launch {

// The native route, with the ranks as our own children.
int run_in_place(const Request& request, const Plan& plan);

// The srun route, and the native route in a step of its own.
int run_in_step(const Facts& facts, const Plan& plan);

int run_vendor(const Facts& facts, const Plan& plan);

}  // namespace instep::launch
