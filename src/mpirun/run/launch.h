// Runs a plan.
#pragma once

#include <string>

#include "model/usage.h"
#include "mpirun/plan/plan.h"

namespace instep::run {

struct LaunchResult {
  enum class Kind {
    ran,
    given_up,  // srun was ended before anything began, lest it sleep on after a suspension
    no_step,   // srun ended before anything began
  };

  Kind kind = Kind::ran;
  int status = 0;
  std::string unsaid;  // for no_step: srun's messages and ours, for standard error
  int step = -1;       // Slurm's number for it, if there was one
  std::vector<Cause> causes;
};

// Runs a plan on any route but the direct one. Throws Error if nothing could be started.
LaunchResult launch(const Facts& facts, const Plan& plan);

// The direct route: this process becomes srun.
[[noreturn]] void become_srun(const Plan& plan);

}  // namespace instep::run
