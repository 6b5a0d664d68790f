#pragma once

#include <string>

#include "model/environment.h"

namespace instep::probe {

// Whether srun could load this PMIx plugin of Slurm's. It is packaged apart from the libpmix that
// it opens, so its file may be there alone.
bool pmix_plugin_can_load(const std::string& path, const Environment& environment);

}  // namespace instep::probe
