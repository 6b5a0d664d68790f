#pragma once

#include <string>
#include <vector>

#include "model/environment.h"

namespace instep::mpi {

// Open MPI's launcher gives a program called java the working directory as part of its class path,
// and the paths of the library's Java bindings. Any other command is left as it is.
void add_java_paths(std::vector<std::string>& argv, const std::string& directory,
                    const std::string& library_directory, const Environment& environment);

}  // namespace instep::mpi
