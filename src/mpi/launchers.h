#pragma once

#include "model/environment.h"
#include "model/library.h"

namespace instep::mpi {

// The names to look for a family's launcher under, the least ambiguous first. For Family::none,
// the names that any MPI's launcher has.
std::vector<std::string_view> launcher_names(Family family);

// What a launcher's own file name, with links resolved, says about its library. Family::mpich
// stands for all that use Hydra, and Family::none for a name that says nothing.
MpiLibrary library_of_launcher(std::string_view file_name);

// Whether a launcher of the library `theirs` can start programs of the library `ours`.
bool same_launcher(const MpiLibrary& ours, const MpiLibrary& theirs);

// Open MPI's launcher gives a program called java the working directory as part of its class path,
// and the paths of the library's Java bindings. Any other command is left as it is.
void add_java_paths(std::vector<std::string>& argv, const std::string& directory,
                    const std::string& library_directory, const Environment& environment);

}  // namespace instep::mpi
