#pragma once

#include "binding/parts.h"
#include "model/launch_spec.h"

// From Slurm's counts and numbers to a node's hardware threads.
namespace instep::binding {

// The threads that are surely the job's, among those that the process is `allowed`. Empty if that
// cannot be known, or if the node lacks some that Slurm has given out.
Threads threads_of_job(const Topology& topology, const CpuSet& allowed, const JobCpus& job);

// The threads of the job's CPUs with these positions; with none named, all.
Threads threads_claimed(const Threads& of_job, const JobCpus& job, const std::vector<int>& claimed);

// How many of the job's threads make one of Slurm's CPUs.
int threads_per_cpu(const Threads& of_job, const JobCpus& job);

}  // namespace instep::binding
