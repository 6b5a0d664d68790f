#pragma once

#include "model/facts.h"
#include "mpirun/cli/cli.h"

namespace instep::probe {

// With this argument and a Level's number, instep prints how many such parts its node has.
constexpr std::string_view count_parts_argument = "--count-parts-on-node";

// Probes everything that a plan depends on, but for the claims of the job's other launches.
Facts gather_facts(const cli::CommandLine& line, const Settings& settings,
                   const Environment& environment);

// Asks the controller about the job afresh, and stores its answer for later launches. The result
// differs from Facts::job if the job has been resized, suspended or resumed since that was read.
// None if the controller does not answer. Throws Error if the job has ended.
std::optional<Allocation> reread_job(const Environment& environment);

}  // namespace instep::probe
