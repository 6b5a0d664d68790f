#pragma once

#include "model/allocation.h"
#include "model/environment.h"

namespace instep::slurm {

// Settings by their names in lower case.
using Configuration = Environment;

// Reads slurm.conf, cgroup.conf or what `scontrol show config` prints into `configuration`, and
// calls `include` where it includes a file. Its NodeName lines are kept together, under that key.
void parse_configuration(std::string_view text, Configuration& configuration,
                         const std::function<void(const std::string&)>& include = {});

// Fills in what Slurm's settings say of the site, whose version must be there already.
void describe_site(const Configuration& configuration, SlurmSite& site);

// Adds what slurm.conf's NodeName lines say of the job's nodes: their host names and addresses, and
// their hardware threads. A node that no line names is left as it is.
void describe_nodes(const std::vector<std::string>& node_lines, Allocation& job);

// Whether the job has every hardware thread of a node that is described.
bool is_whole(const JobNode& node);

// Under --ntasks-per-core, SLURM_TASKS_PER_NODE may give a node more tasks than its cores take.
// Deals them anew, as srun does, if the job's cores take them all. The nodes must be described.
void keep_tasks_per_core(const Environment& environment, Allocation& job);

}  // namespace instep::slurm
