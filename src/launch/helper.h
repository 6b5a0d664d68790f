#pragma once

#include <string>
#include <vector>

namespace instep::launch {

// The rank helper's work. Returns its exit status. Throws Error where it has no launcher to tell.
int run_helper(const std::vector<std::string>& arguments);

}  // namespace instep::launch
