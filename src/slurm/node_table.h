#pragma once

#include <string_view>
#include <vector>

#include "model/allocation.h"

namespace instep::slurm {

// Adds what slurm.conf's NodeName lines say of the job's nodes: their host names and addresses, and
// their hardware threads. A node that no line names is left as it is.
void describe_nodes(const std::vector<std::string>& node_lines, Allocation& job);

}  // namespace instep::slurm
