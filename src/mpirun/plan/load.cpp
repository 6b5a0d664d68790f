#include "mpirun/plan/load.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "model/shares.h"

namespace instep::plan {

std::vector<NodeLoad> load_by_node(const Allocation& job, const Claims& claims) {
  std::vector<NodeLoad> loads(job.nodes.size());
  if (claims.empty()) return loads;
  std::map<std::string_view, std::size_t> indexes;
  for (std::size_t i = 0; i < job.nodes.size(); ++i) indexes.emplace(job.nodes[i].name, i);
  for (const NodeClaim& claim : claims) {
    const auto index = indexes.find(claim.node);
    if (index == indexes.end()) continue;  // the job has given that node up since
    NodeLoad& load = loads[index->second];
    load.ranks += claim.ranks;
    load.needed_cpus += claim.needed_cpus;
    load.holders.resize(job.nodes[index->second].cpus);
    for (int& holders : load.holders) holders += claim.cpus.empty() ? 1 : 0;
    for (const std::size_t cpu : claim.cpus) {
      if (cpu < load.holders.size()) ++load.holders[cpu];
    }
  }
  return loads;
}

std::vector<int> room_beside(const std::vector<NodeLoad>& loads,
                             const std::vector<PlannedNode>& nodes, int ranks, int width) {
  const auto idle = [&](std::size_t i) {
    const std::vector<int>& holders = loads[i].holders;
    const auto cpus =
        holders.empty() ? nodes[i].cpus : std::count(holders.begin(), holders.end(), 0);
    return static_cast<int>(cpus) / width;
  };
  const auto unneeded = [&](std::size_t i) {
    return (nodes[i].cpus - loads[i].needed_cpus) / width;
  };
  using Room = std::function<int(std::size_t)>;
  const auto within_slots = [&](const Room& room) -> Room {
    return [&, room](std::size_t i) { return std::min(room(i), nodes[i].slots - loads[i].ranks); };
  };
  const auto measure = [&](const Room& room) {
    std::vector<int> counts;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      counts.push_back(nodes[i].slots > 0 ? std::max(room(i), 0) : 0);
    }
    return counts;
  };

  for (const Room& room : {within_slots(idle), Room(idle)}) {
    if (std::vector<int> counts = measure(room); sum_of(counts) >= ranks) return counts;
  }
  std::vector<std::size_t> order(nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return 1LL * loads[a].needed_cpus * nodes[b].cpus < 1LL * loads[b].needed_cpus * nodes[a].cpus;
  });
  std::vector<int> counts = measure(idle);
  ranks -= static_cast<int>(sum_of(counts));
  // Each node is filled before the next: one shared CPU slows a whole launch down.
  const Room slots = [&](std::size_t i) { return nodes[i].slots; };
  for (const Room& room : {within_slots(unneeded), Room(unneeded), slots}) {
    const std::vector<int> most = measure(room);
    for (const std::size_t i : order) {
      const int more = std::clamp(most[i] - counts[i], 0, ranks);
      counts[i] += more;
      ranks -= more;
    }
  }
  return counts;
}

std::vector<int> take_cpus(const NodeLoad& load, int cpus, int cpus_per_core, int ranks,
                           int width) {
  std::vector<int> holders = load.holders;
  holders.resize(cpus);
  std::vector<int> by_core(cpus / cpus_per_core + 1);
  for (int cpu = 0; cpu < cpus; ++cpu) by_core[cpu / cpus_per_core] += holders[cpu];
  std::vector<int> left(cpus);
  std::iota(left.begin(), left.end(), 0);
  const auto is_better = [&](int a, int b) {
    return std::tuple(holders[a], by_core[a / cpus_per_core], a) <
           std::tuple(holders[b], by_core[b / cpus_per_core], b);
  };
  auto next = left.begin();
  for (int rank = 0; rank < ranks && next != left.end(); ++rank) {
    const auto end = next + std::min<std::ptrdiff_t>(width, left.end() - next);
    // Taking a CPU changes the order only where it leaves a core partly taken.
    if (rank == 0 || width % cpus_per_core != 0) std::sort(next, left.end(), is_better);
    for (; next != end; ++next) ++by_core[*next / cpus_per_core];
  }
  left.erase(next, left.end());
  std::sort(left.begin(), left.end());
  return left;
}

}  // namespace instep::plan
