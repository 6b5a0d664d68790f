#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/environment.h"

// A short step on every node of a job, started from outside it.
namespace instep::slurm {

// A job, or a component of a heterogeneous one.
struct RunningJob {
  std::string id;     // the whole job's
  std::string group;  // empty: it is not heterogeneous
  int nodes = 0;
};

// The caller's, without what would filter squeue's list or shape the step.
Environment outsiders_environment(Environment environment);

std::vector<std::string> squeue_arguments(const std::string& job);

// From what squeue printed. Throws Error unless it is one job, and that is running.
std::vector<RunningJob> running_components(std::string_view listing, const std::string& job);

// srun's options, before the program.
std::vector<std::string> side_step_arguments(const RunningJob& job);

}  // namespace instep::slurm
