#pragma once

#include "mpirun/ledger/ledger.h"
#include "site/record.h"
#include "site/report_command.h"

namespace instep::mpirun {

// Plans a launch, then runs or prints it. Returns the exit status.
int launch_command(const cli::CommandLine& line, const Settings& settings,
                   const Environment& environment, site::SiteRecord& record,
                   site::Reporter& reporter);

// instep --make-prefix MPI_PREFIX DIRECTORY. The directory gets links to all that the MPI has, but
// its launchers are instep. So a script that looks for mpicc or include/ beside mpirun finds them.
int make_prefix(const std::vector<std::string>& arguments);

// Returns the exit status. If Slurm makes no step, `facts` and `plan` become what was run instead.
int run_plan(Facts& facts, Plan& plan, std::optional<probe::Ledger>& ledger,
             site::SiteRecord& record);

}  // namespace instep::mpirun
