#pragma once

#include "cli/cli.h"
#include "model/facts.h"

namespace instep::probe {

// With this argument and a Level's number, instep prints how many such parts its node has.
constexpr std::string_view count_parts_argument = "--count-parts-on-node";

// Probes everything that a plan depends on.
Facts gather_facts(const cli::CommandLine& line, const Settings& settings,
                   const Environment& environment);

}  // namespace instep::probe
