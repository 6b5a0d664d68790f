// A short step with one task on each node of a job, beside whatever runs there. It is asked for as
// from outside the job, so that none of the caller's variables shapes it.
#pragma once

#include "model/allocation.h"
#include "model/environment.h"

namespace instep::slurm {

// A job, or a component of a heterogeneous one.
struct RunningJob {
  std::string id;     // the whole job's
  std::string group;  // empty: it is not heterogeneous
  int nodes = 0;
  std::string node_list;  // empty: any of the job's
  unsigned user = 0;      // its owner's ids, where squeue has told them
  unsigned user_group = 0;
};

// The caller's, without what would filter squeue's list or shape the step.
Environment outsiders_environment(Environment environment);

std::vector<std::string> squeue_command(const std::string& job);

// From what squeue printed. Throws Error unless it is one job, and that is running.
std::vector<RunningJob> running_components(std::string_view listing, const std::string& job);

// The same for the job that we are in.
std::vector<RunningJob> components_of(const Allocation& job);

// srun and its options, before the program.
std::vector<std::string> side_step_command(const RunningJob& job, const std::string& name);

}  // namespace instep::slurm
