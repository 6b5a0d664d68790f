#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mpirun/cli/cli.h"

namespace instep::mpirun {

// --stacks and --list-ranks.
int inspect_command(const cli::CommandLine& line, const Environment& environment);

// Its task on each node, which is called with this argument first.
constexpr std::string_view ask_agents_argument = "--ask-agents";
int ask_agents_here(const std::vector<std::string>& arguments);

}  // namespace instep::mpirun
