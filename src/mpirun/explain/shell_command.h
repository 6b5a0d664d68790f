#pragma once

#include <string>

#include "mpirun/plan/plan.h"

namespace instep::explain {

// The text of --dry-run: a POSIX shell script that starts the plan's ranks. Commands that need a
// running instep behind them are comments in it.
std::string to_shell_command(const Facts& facts, const Plan& plan);

}  // namespace instep::explain
