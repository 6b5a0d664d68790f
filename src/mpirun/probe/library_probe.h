#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/environment.h"
#include "model/library.h"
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

}  // namespace instep::probe
