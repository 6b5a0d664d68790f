#pragma once

namespace instep::rank {

// The body of instep-rank. As Slurm's task it is a rank's parent, and ends as the rank did. It
// decides nothing.
int run_helper();

}  // namespace instep::rank
