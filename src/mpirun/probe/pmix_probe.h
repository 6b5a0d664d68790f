// Finds the libpmix that an MPI library loads, so that the agents can serve with the same one.
#pragma once

#include "model/environment.h"
#include "model/library.h"

namespace instep::probe {

// Fills in `pmix`, `links_slurms_pmi` and `search_path`.
void probe_wire_up(MpiLibrary& library, const Environment& environment);

}  // namespace instep::probe
