#pragma once

#include <string>

#include "mpirun/plan/plan.h"

namespace instep::explain {

// A picture of the ranks on this host, or of the first node's on the topology that was given. It is
// empty where the caller cannot know them. Throws Error if they do not fit a given topology.
std::string draw_known_node(const Facts& facts, const Plan& plan);

}  // namespace instep::explain
