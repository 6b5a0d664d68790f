#pragma once

#include <optional>
#include <string>

#include "mpirun/plan/plan.h"

// Cray's wire-up, and containers that Slurm itself enters.
namespace instep::plan {

// The plugin that plain srun would use, where instep knows no better: for Cray's MPICH, and for a
// program whose library is unknown.
std::optional<Decision> plugin_of_site(const Facts& facts);

// The srun argument or the variable that starts each task inside an image, as pyxis does.
std::optional<std::string> container_request(const Facts& facts);

}  // namespace instep::plan
