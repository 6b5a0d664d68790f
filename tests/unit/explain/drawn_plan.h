#pragma once

#include <string>

#include "mpirun/plan/plan.h"

namespace instep::explain {

// A plan of nodes named n1, n2 and so on, whose ranks are dealt in blocks.
inline Plan drawn_plan(const std::vector<int>& ranks, int cpus, int cpus_per_rank) {
  Plan plan;
  for (const int count : ranks) {
    const int index = static_cast<int>(plan.nodes.size());
    plan.nodes.push_back({std::to_string(index + 1).insert(0, "n"), cpus, count, count,
                          count > 0 ? cpus_per_rank : 0});
    if (count > 0) plan.spec.layout.append(index, count);
  }
  plan.spec.programs = {{plan.spec.layout.size(), {"./app"}}};
  return plan;
}

}  // namespace instep::explain
