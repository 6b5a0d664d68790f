#pragma once

#include "mpirun/cli/cli.h"
#include "mpirun/report_command.h"
#include "mpirun/site_record.h"

namespace instep::mpirun {

// Plans a launch, then runs or prints it. Returns the exit status.
int launch_command(const cli::CommandLine& line, const Settings& settings,
                   const Environment& environment, SiteRecord& record, Reporter& reporter);

}  // namespace instep::mpirun
