#pragma once

#include <string>

#include "model/allocation.h"
#include "model/environment.h"

namespace instep::probe {

// Adds the MPI plugins in one of Slurm's directories that srun could load, and their release.
void add_plugins_in(const std::string& directory, const Environment& environment, SlurmSite& site);

}  // namespace instep::probe
