#include <numeric>

#include "mpirun/plan/stages.h"
#include "slurm/hostlist.h"

namespace instep::plan {
namespace {

// What the other launches hold of one node.
struct NodeLoad {
  int ranks = 0;
  int needed_cpus = 0;
  std::vector<int> holders;  // of each of the job's CPUs there; empty: none has any
};

// For each of the job's nodes.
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

// How many of a launch's `ranks` each node may take. Idle CPUs come first, in the nodes' order;
// after them, the least loaded nodes. Each rank needs `width` CPUs.
std::vector<int> room_beside(const std::vector<NodeLoad>& loads,
                             const std::vector<PlannedNode>& nodes, int ranks, int width) {
  const auto idle = [&](std::size_t i) {
    const std::vector<int>& holders = loads[i].holders;
    const auto cpus = holders.empty() ? nodes[i].cpus : std::ranges::count(holders, 0);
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
  std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) {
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

// `width` of a node's `cpus` for each rank, ascending: the least held, and of those the ones on
// the least held cores.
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
  std::ranges::sort(left);
  return left;
}

// Whole cores, if they were asked for or every task of the job could have them too. Open MPI's PE
// counts cores.
int width_to_claim(const Facts& facts, const JobNode& node, int ranks, int width) {
  const Binding& binding = facts.request.binding;
  const int per_core = node.cpus_per_core;
  const int cores = binding.cpus_per_rank && !binding.hwthreads_as_cpus
                        ? width
                        : (width + per_core - 1) / per_core;
  const int widened = cores * per_core;
  const bool asks_for_cores = binding.bind_to && binding.bind_to->level == Level::core;
  const int sharers = asks_for_cores ? ranks : std::max(ranks, node.tasks);
  return 1LL * sharers * widened <= node.cpus ? widened : width;
}

// A launch that is alone on a node may use any CPU to get next to all its GPUs, or where it places
// ranks by sockets or the like.
bool spreads_over_node(const Facts& facts, const JobNode& node, int ranks, const NodeLoad& load) {
  const Binding& binding = facts.request.binding;
  const auto is_wide = [](const std::optional<Parts>& parts) {
    return parts && parts->level > Level::core && parts->level < Level::node;
  };
  return load.ranks == 0 && (is_wide(binding.map_by) || is_wide(binding.bind_to) ||
                             (node.gpus > 1 && 1LL * ranks * binding.gpus_per_rank >= node.gpus));
}

// One of several that a job has started on its nodes, rather than its script or a user's shell.
// Each host has its own ledger, so a worker cannot see what the others' launches hold.
bool is_worker(const Facts& facts, std::size_t node) {
  return facts.job->inside_step && !facts.environment.contains("SLURM_PTY_PORT") &&
         (node > 0 || lookup(facts.environment, "SLURM_STEP_NUM_NODES").value_or("1") != "1");
}

}  // namespace

std::optional<Placement> place_beside_others(const Facts& facts, const Placement& alone,
                                             const CpuUse& use) {
  const int ranks = alone.layout.size();
  if (facts.job->components.size() > 1 || alone.names_hosts || alone.per_node ||
      ranks >= alone.slots()) {
    return std::nullopt;
  }
  // A launch that deals its ranks to the nodes in turn has no node to start with.
  const bool fills = facts.request.mapping.order == Mapping::Order::fill;
  const size_t here = index_of_caller(facts).value_or(0);
  const bool starts_here = fills && index_of_caller(facts);
  if (starts_here && is_worker(facts, here) && alone.nodes[here].slots > 0 &&
      1LL * ranks * facts.request.binding.cpus_per_rank.value_or(1) <= alone.nodes[here].cpus) {
    std::vector<int> room(alone.nodes.size());
    room[here] = ranks;
    return place_ranks(facts, room);
  }
  if (facts.claims.empty() && (!starts_here || here == 0)) return std::nullopt;
  std::vector<int> room =
      room_beside(load_by_node(*facts.job, facts.claims), alone.nodes, ranks, use.width);
  if (starts_here) {
    const int own = std::min(std::exchange(room[here], 0), ranks);
    room = fill_in_order(ranks - own, room);
    room[here] = own;
  }
  return place_ranks(facts, room);
}

void claim_cpus(const Facts& facts, const CpuUse& use, Plan& plan) {
  const Allocation& job = *facts.job;
  const std::vector<NodeLoad> loads = load_by_node(job, facts.claims);
  const bool fills_job = plan.spec.layout.size() >= plan.spec.slots;
  std::vector<std::string> crowded;
  for (std::size_t i = 0; i < plan.nodes.size(); ++i) {
    PlannedNode& node = plan.nodes[i];
    if (node.ranks == 0) continue;
    const JobNode& own = job.nodes[i];
    const NodeLoad& load = loads[i];
    const int width = node.even_share ? 1 : std::max(node.cpus_per_rank, use.width);
    NodeClaim claim{node.name, node.ranks, fills_job ? node.cpus : node.ranks * width};
    const bool takes_part = use.is_slice || (!fills_job && !node.even_share);
    if (takes_part && !use.oversubscribed && !spreads_over_node(facts, own, node.ranks, load)) {
      claim.cpus = take_cpus(load, node.cpus, own.cpus_per_core, node.ranks,
                             width_to_claim(facts, own, node.ranks, width));
      if (std::ssize(claim.cpus) == node.cpus) claim.cpus.clear();
      // A choice among particular CPUs needs all of them to choose from.
      if (!facts.request.binding.names_cpus() && !facts.request.binding.unbound) {
        node.claimed = claim.cpus;
      }
    }
    const auto is_idle = [&](int cpu) { return load.holders[cpu] == 0; };
    const bool has_own_cpus =
        load.ranks == 0 || (!claim.cpus.empty() && std::ranges::all_of(claim.cpus, is_idle));
    if (!has_own_cpus && load.needed_cpus + claim.needed_cpus > std::max(node.cpus, own.tasks)) {
      crowded.push_back(node.name);
    }
    plan.claims.push_back(std::move(claim));
  }

  plan.is_crowded = !crowded.empty() && !job.is_nested;
  const std::string where = slurm::compress_hostlist(crowded);
  if (plan.is_crowded) {
    plan.warnings.push_back(fmt::format(
        "job {} has too few free CPUs for {}, so other launches share {}; --queue would wait",
        job.job_id, counted(plan.spec.layout.size(), "more rank"), where));
  }
  plan.decisions.push_back(
      {"ledger", crowded.empty() ? "free CPUs" : "shares CPUs on " + where,
       facts.claims.empty() ? "no other launch of the job holds any"
                            : "other launches of the job hold CPUs, so it takes the least loaded"});
}

}  // namespace instep::plan
