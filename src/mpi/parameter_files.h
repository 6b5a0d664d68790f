#pragma once

#include <string>
#include <vector>

#include "model/environment.h"
#include "model/library.h"

namespace instep::mpi {

// Where Open MPI and its launcher look for parameters: the site's files and the user's, the weakest
// first. Some may not exist. None for another library.
std::vector<std::string> parameter_files(const MpiLibrary& library, const Environment& environment);

}  // namespace instep::mpi
