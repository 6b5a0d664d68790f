#pragma once

#include "model/facts.h"
#include "mpirun/cli/cli.h"

namespace instep::probe {

// A node's answer to a survey: how many sockets or the like it has.
std::string count_parts_here(std::string_view level);

// Probes everything that a plan depends on, but for the claims of the job's other launches.
// It fills them in, so that what was found before a refusal stays.
void gather_facts(const cli::CommandLine& line, const Settings& settings,
                  const Environment& environment, const cli::FileReader& read, Facts& facts);

// Asks the controller about the job afresh, and stores its answer for later launches. The result
// differs from Facts::job if the job has been resized, suspended or resumed since that was read.
// None if the controller does not answer. Throws Error if the job has ended.
std::optional<Allocation> reread_job(const Environment& environment);

// Fills in the machine's aliases, from the resolver or else from the nodes themselves.
void find_host_aliases(Facts& facts);

// A node's answer to that survey.
std::string addresses_here(std::string_view question);

}  // namespace instep::probe
