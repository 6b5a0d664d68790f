#pragma once

#include "model/allocation.h"
#include "model/environment.h"
#include "slurm/job_record.h"

namespace instep::slurm {

// The step that the process tree shows the caller to be in.
struct EnclosingStep {
  std::string job_id;
  std::string step;  // a number, "batch", "interactive" or "extern"
};

// From slurmstepd's process title, "slurmstepd: [4711.batch]".
std::optional<EnclosingStep> parse_step_title(std::string_view title);

// None outside a job. Throws Error if the variable is malformed.
std::optional<std::string> job_id_of(const Environment& environment);

bool is_inside_step(const Environment& environment, const std::optional<EnclosingStep>& enclosing);

// The job, from its records where there are any, and from those variables that agree with them.
// Variables that name only a part of the job leave the rest without tasks.
// Throws Error if the job is over, or a variable that is needed is malformed.
Allocation read_allocation(const Environment& environment, const std::vector<JobRecord>& records,
                           bool inside_step);

// In a heterogeneous job, gives the variables that say what a task was allotted the values of the
// component that `node` is in. The caller's describe the first one, or none.
void describe_own_component(std::string_view node, Environment& environment);

}  // namespace instep::slurm
