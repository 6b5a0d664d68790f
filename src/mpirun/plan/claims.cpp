#include "mpirun/plan/claims.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/shares.h"
#include "model/text.h"
#include "mpirun/plan/load.h"
#include "slurm/hostlist.h"

namespace instep::plan {
namespace {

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

bool picks_particular_cpus(const Binding& binding) {
  return !binding.cpu_list.empty() || !binding.cpus_by_local_rank.empty() ||
         !binding.cores_by_rank.empty();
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
  const auto here =
      facts.request.mapping.order == Mapping::Order::fill ? index_of_caller(facts) : std::nullopt;
  if (here && is_worker(facts, *here) && alone.nodes[*here].slots > 0 &&
      1LL * ranks * facts.request.binding.cpus_per_rank.value_or(1) <= alone.nodes[*here].cpus) {
    std::vector<int> room(alone.nodes.size());
    room[*here] = ranks;
    return place_ranks(facts, room);
  }
  if (facts.claims.empty() && here.value_or(0) == 0) return std::nullopt;
  std::vector<int> room =
      room_beside(load_by_node(*facts.job, facts.claims), alone.nodes, ranks, use.width);
  if (here) {
    const int own = std::min(std::exchange(room[*here], 0), ranks);
    room = fill_in_order(ranks - own, room);
    room[*here] = own;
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
      if (!picks_particular_cpus(facts.request.binding) && !facts.request.binding.unbound) {
        node.claimed = claim.cpus;
      }
    }
    const auto is_idle = [&](int cpu) { return load.holders[cpu] == 0; };
    const bool has_own_cpus =
        load.ranks == 0 ||
        (!claim.cpus.empty() && std::all_of(claim.cpus.begin(), claim.cpus.end(), is_idle));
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
