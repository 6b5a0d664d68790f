#include "mpirun/plan/common_parent.h"

#include <algorithm>

namespace instep::plan {

void choose_ranks_parent(const Facts& facts, Plan& plan) {
  LaunchSpec& spec = plan.spec;
  const auto& setting = facts.settings.common_parent;
  const std::string need = !setting.value   ? facts.need_of_common_parent
                           : *setting.value ? setting.origin + " asks for it"
                                            : "";
  const auto has_siblings = [](const PlannedNode& node) { return node.ranks > 1; };
  if (spec.shape != shapes::srun || need.empty() || std::ranges::none_of(plan.nodes, has_siblings))
    return;
  if (spec.slurm_takes_input || spec.slurm_takes_out || spec.slurm_takes_err) {
    plan.warnings.push_back(need +
                            ", but ranks whose streams srun redirects have no common parent");
    return;
  }
  spec.shape = shapes::srun_common_parent;
  plan.decisions.push_back({"parent", "one for each node's ranks",
                            need + "; Slurm counts a node's use under one of its tasks"});
}

}  // namespace instep::plan
