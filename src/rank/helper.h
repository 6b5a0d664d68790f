#pragma once

namespace instep::rank {

// The body of instep-rank. As Slurm's task it is a rank's parent, and ends as the rank did. It
// decides nothing.
int run_helper();

// The task of mpirun's SignalStep. It prints 0, and then each signal's number, until its input
// ends.
int report_signals();

}  // namespace instep::rank
