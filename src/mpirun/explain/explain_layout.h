#pragma once

#include <string>
#include <vector>

#include "mpirun/plan/plan.h"

namespace instep::explain {

// One line of the drawing: a node, or a run of nodes that are used alike.
struct LayoutRow {
  std::string nodes;
  std::string picture;  // of one node's CPUs
  std::string caption;
};

// At most a dozen rows, whatever the size of the job.
std::vector<LayoutRow> draw_layout(const Plan& plan);

}  // namespace instep::explain
