#pragma once

#include "app/site_record.h"
#include "cli/cli.h"

namespace instep::app {

// Plans a launch, then runs or prints it. Returns the exit status.
int launch_command(const cli::CommandLine& line, const Settings& settings,
                   const Environment& environment, SiteRecord& record);

}  // namespace instep::app
