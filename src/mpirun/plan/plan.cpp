#include "mpirun/plan/plan.h"

namespace instep {

void PlannedEnvironment::change(const std::string& name, std::optional<std::string> value,
                                std::string reason, bool only_for_srun) {
  if (lookup(variables, name) == value) return;
  assign(variables, name, value);
  std::erase_if(changes, [&](const EnvironmentChange& earlier) { return earlier.name == name; });
  changes.push_back({name, std::move(value), std::move(reason), only_for_srun});
}

std::vector<int> nodes_with_ranks(const Plan& plan) {
  std::vector<int> nodes;
  for (int node = 0; node < std::ssize(plan.nodes); ++node) {
    if (plan.nodes[node].ranks > 0) nodes.push_back(node);
  }
  return nodes;
}

std::vector<NodeSpec> node_specs(const Facts& facts, const Plan& plan) {
  const int used = static_cast<int>(nodes_with_ranks(plan).size());
  // The launcher holds at most two windows for each node, however slow its reader is.
  const int window = std::clamp((32 << 20) / used, 4 << 10, 1 << 20);
  std::vector<NodeSpec> specs;
  int position = 0;
  for (const PlannedNode& node : plan.nodes) {
    const int index = static_cast<int>(specs.size());
    NodeSpec& spec = specs.emplace_back(NodeSpec{node.name, index, position, used});
    if (facts.job) {
      const JobNode& own = facts.job->nodes[index];
      spec.job = {own.cpus, own.cpu_ids, own.configured_threads,
                  facts.job->components[own.component].one_thread_per_core};
    }
    spec.claimed = node.claimed;
    spec.cpus_per_rank = node.even_share ? 0 : node.cpus_per_rank;
    if (node.name == facts.machine.name || plan.nodes.size() == 1)
      spec.restored = plan.restored_here;
    spec.output_window = window;
    position += node.ranks > 0 ? 1 : 0;
  }
  return specs;
}

}  // namespace instep
