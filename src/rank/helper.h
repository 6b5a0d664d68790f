// The body of instep-rank. As Slurm's task it is a rank's parent, and ends as the rank did. Under
// the library's launcher it stands in for a rank that the agent runs. It decides nothing.
#pragma once

#include <string>
#include <vector>

namespace instep::rank {

int run_helper(const std::vector<std::string>& arguments);

}  // namespace instep::rank
