// Runs a plan.
#pragma once

#include "diagnose/causes/evidence.h"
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
  std::string held_messages;  // for no_step: srun's messages and ours, for standard error
  int step = -1;              // Slurm's number for it, if there was one
  std::vector<Cause> causes;
};

// Runs a plan on any route but the direct one. Throws Error if nothing could be started.
LaunchResult launch(const Facts& facts, const Plan& plan);

// The direct route: this process becomes srun.
[[noreturn]] void become_srun(const Plan& plan);

// Parallel debuggers find the ranks through the MPIR process table. This says that one has asked to
// be told of the ranks before they run.
bool debugger_awaits_ranks();

void begin_debugger_table(int size);

// The strings must outlive the launch. With the last rank the table is published, and the call
// returns true when a debugger has let it.
bool add_to_debugger_table(int rank, const std::string& host, const std::string& executable,
                           int pid);

}  // namespace instep::run
