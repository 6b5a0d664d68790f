#pragma once

#include <string>

#include "model/allocation.h"
#include "model/environment.h"

namespace instep::probe {

// Whether srun could load this PMIx plugin of Slurm's. It is packaged apart from the libpmix that
// it opens, so its file may be there alone.
bool pmix_plugin_can_load(const std::string& path, const Environment& environment);

// The release of Slurm that a plugin was built for, which is the only one that will load it.
SlurmVersion version_of_plugin(const std::string& path);

}  // namespace instep::probe
