#pragma once

#include <string>
#include <vector>

namespace instep::mpirun {

// instep --make-prefix MPI_PREFIX DIRECTORY. The directory gets links to all that the MPI has, but
// its launchers are instep. So a script that looks for mpicc or include/ beside mpirun finds them.
int make_prefix(const std::vector<std::string>& arguments);

}  // namespace instep::mpirun
