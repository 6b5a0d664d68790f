#pragma once

#include <optional>

#include "model/facts.h"
#include "model/layout.h"

namespace instep::plan {

// Where the library's own launcher would put a launch's ranks in a job, by its rules. None outside
// a job, and for the rarer mappings.
std::optional<Layout> launchers_layout(Facts facts);

}  // namespace instep::plan
