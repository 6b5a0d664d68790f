#pragma once

#include "model/request.h"

namespace instep::probe {

// The MPI library of a launch, found without running anything: the one that the programs load,
// else the one whose launcher is next on PATH. `forced` is --library. A program that is missing or
// cannot be run is no error here; programs with different libraries are.
MpiLibrary find_library(const std::vector<Segment>& programs, std::optional<Family> forced,
                        const Environment& environment);

// The launcher that belongs to `library`. It is never instep, by any link or copy.
std::optional<std::string> find_vendor_launcher(const MpiLibrary& library,
                                                const Environment& environment);

// Whether this file is instep: by a link, or a copy of any version.
bool is_instep(const std::string& path);

// The MPI that a launcher, or the script around one, belongs to.
std::optional<MpiLibrary> library_of_launcher(const std::string& launcher);

// The MPI of the first launcher on PATH that is not instep. A family other than none keeps to it.
std::optional<MpiLibrary> find_loaded_library(Family family, const Environment& environment);

// Fills in `pmix`, `links_slurms_pmi` and `search_path`.
void probe_wire_up(MpiLibrary& library, const Environment& environment);

}  // namespace instep::probe
