#pragma once

#include <string_view>
#include <vector>

#include "model/allocation.h"
#include "model/environment.h"

namespace instep::slurm {

// Adds what slurm.conf's NodeName lines say of the job's nodes: their host names and addresses, and
// their hardware threads. A node that no line names is left as it is.
void describe_nodes(const std::vector<std::string>& node_lines, Allocation& job);

// Whether the job has every hardware thread of a node that is described.
bool is_whole(const JobNode& node);

// Under --ntasks-per-core, SLURM_TASKS_PER_NODE may give a node more tasks than its cores take.
// Deals them anew, as srun does, if the job's cores take them all. The nodes must be described.
void keep_tasks_per_core(const Environment& environment, Allocation& job);

}  // namespace instep::slurm
