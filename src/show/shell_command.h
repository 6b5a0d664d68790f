#pragma once

#include <string>

#include "plan/plan.h"

namespace instep::show {

// The text of --dry-run: the plan's command with its changes to the environment, as a POSIX shell
// would need it typed.
std::string to_shell_command(const Facts& facts, const Plan& plan);

}  // namespace instep::show
