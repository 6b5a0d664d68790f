// --stacks and --list-ranks: where the ranks of a running job are.
#pragma once

#include "mpirun/cli/cli.h"

namespace instep::stacks {

int inspect_command(const cli::CommandLine& line, const Environment& environment);

// Its part on each node, which answers a question of the survey.
std::string ask_agents_here(std::string_view question);

}  // namespace instep::stacks
