// The body of instep-rsh, which the library's launcher takes for rsh: HOST COMMAND... It has the
// host's agent run the command inside the step, and returns the command's status.
#pragma once

#include <string>
#include <vector>

namespace instep::rank {

int run_remote_shell(const std::vector<std::string>& arguments);

}  // namespace instep::rank
