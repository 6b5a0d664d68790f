#pragma once

#include <optional>
#include <string>

#include "model/environment.h"
#include "model/library.h"

namespace instep::probe {

// Whether this file is instep: by a link, or a copy of any version.
bool is_instep(const std::string& path);

// The MPI that a launcher, or the script around one, belongs to.
std::optional<MpiLibrary> library_of_launcher(const std::string& launcher);

// The MPI of the first launcher on PATH that is not instep. A family other than none keeps to it.
std::optional<MpiLibrary> find_loaded_library(Family family, const Environment& environment);

}  // namespace instep::probe
