#include "mpirun/plan/hosts.h"
#include "slurm/allocation.h"

namespace instep::plan {

std::optional<Layout> launchers_layout(Facts facts) {
  Request& request = facts.request;
  Mapping& mapping = request.mapping;
  const bool is_hydra = traits_of(facts.library.family).lineage == Lineage::hydra;
  const auto has_hosts = [](const Segment& segment) { return !segment.hosts.entries.empty(); };
  if (!facts.job || facts.library.family == Family::none || request.binding.ranks_per_part ||
      mapping.order == Mapping::Order::balanced ||
      mapping.numbering != Mapping::Numbering::as_mapped ||
      std::ranges::any_of(request.segments, has_hosts)) {
    return std::nullopt;
  }
  // A launcher knows the job by its variables alone, and takes each task for one slot.
  const Allocation seen = slurm::read_allocation(facts.environment, {}, false);
  if (seen.nodes.size() != facts.job->nodes.size()) return std::nullopt;
  for (std::size_t at = 0; at < seen.nodes.size(); ++at)
    facts.job->nodes[at].cpus = facts.job->nodes[at].tasks = seen.nodes[at].tasks;
  request.binding.cpus_per_rank.reset();
  std::vector<Slots> room = Hosts(facts).resolve(request.hosts);

  const bool by_node = !is_hydra && mapping.order == Mapping::Order::by_node;
  const auto& part = request.binding.map_by;
  if (request.dialect == Dialect::openmpi4 && (by_node || (part && part->level != Level::node)))
    mapping.per_node.reset();
  std::vector<int> nodes;
  int slots = 0;
  for (Slots& entry : room) {
    nodes.push_back(entry.node);
    slots += entry.count = mapping.per_node.value_or(entry.count);
  }
  // Hydra has srun start its proxies, which numbers the hosts in Slurm's order.
  if (is_hydra) std::ranges::sort(nodes);
  int left = 0;
  for (const Segment& segment : request.segments) left += segment.count.value_or(slots);
  if (slots == 0 || (!is_hydra && left > slots)) return std::nullopt;

  Layout layout;
  for (int round = 0; left > 0; ++round) {
    for (std::size_t at = 0; at < room.size(); ++at) {
      const int ranks = std::min(left, by_node ? int{round < room[at].count} : room[at].count);
      layout.append(nodes[at], ranks);
      left -= ranks;
    }
  }
  return layout;
}

}  // namespace instep::plan
