#pragma once

#include <optional>

#include "mpirun/plan/plan.h"
#include "mpirun/probe/ledger.h"
#include "mpirun/site_record.h"

namespace instep::mpirun {

// Plans a launch beside the job's others. If `claims`, it enters the launch in the ledger, after
// waiting for CPUs where the user has asked to queue.
Plan plan_launch(Facts& facts, std::optional<probe::Ledger>& ledger, bool claims);

// Returns the exit status. If Slurm makes no step, `facts` and `plan` become what was run instead.
int run_plan(Facts& facts, Plan& plan, std::optional<probe::Ledger>& ledger, SiteRecord& record);

}  // namespace instep::mpirun
