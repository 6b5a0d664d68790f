#pragma once

#include "model/environment.h"
#include "model/library.h"

namespace instep::mpi {

// Where Open MPI and its launcher look for parameters: the site's files and the user's, the weakest
// first. Some may not exist. None for another library.
std::vector<std::string> parameter_files(const MpiLibrary& library, const Environment& environment);

// Those, and the files in which UCX and libfabric look for theirs, but for the one in a rank's own
// directory.
std::vector<std::string> settings_files(const MpiLibrary& library, const Environment& environment);

// Adds the settings in one of those files to `settings`, under the names of their variables.
void read_settings_file(std::string_view path, std::string_view text, Environment& settings);

}  // namespace instep::mpi
