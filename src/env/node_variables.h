#pragma once

// A variable that is right for one node must not follow a rank's environment to another, as it
// would through sbatch or a spawn. So each has a note beside it, by which a later launch undoes it.

#include <string>
#include <vector>

#include "model/environment.h"

namespace instep::env {

void set_for_this_node(Environment& environment, const std::string& name, const std::string& value);

// What puts the variables back as they were. One that has been changed since then is left so.
std::vector<Variable> undoing_of_node_variables(const Environment& environment);

}  // namespace instep::env
