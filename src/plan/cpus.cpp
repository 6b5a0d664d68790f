#include "plan/cpus.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/error.h"
#include "model/text.h"
#include "place/hosts.h"

namespace instep::plan {
namespace {

// The first node that lacks `width` CPUs for each of its ranks.
const PlannedNode* crowded_node(const Plan& plan, int width) {
  const auto found =
      std::find_if(plan.nodes.begin(), plan.nodes.end(), [&](const PlannedNode& node) {
        return node.cpus > 0 && 1LL * node.ranks * width > node.cpus;
      });
  return found == plan.nodes.end() ? nullptr : &*found;
}

std::string describe_crowding(const Facts& facts, const Plan& plan, const PlannedNode& crowded,
                              int width) {
  long long cpus = 0;
  for (const PlannedNode& node : plan.nodes) cpus += node.cpus;
  const std::string each = width > 1 ? " of " + counted(width, "CPU") : "";
  if (1LL * plan.layout.size() * width > cpus) {
    return fmt::format("{}{} do not fit {}", counted(plan.layout.size(), "rank"), each,
                       place::describe_room(facts));
  }
  return fmt::format("{}{} do not fit {}, where the launch has {}", counted(crowded.ranks, "rank"),
                     each, crowded.name, counted(crowded.cpus, "CPU"));
}

Oversubscription oversubscription_policy(const Facts& facts) {
  const Oversubscription site = facts.settings.oversubscription.value;
  if (const auto asked = facts.request.mapping.oversubscribe) {
    return *asked ? Oversubscription::allow : Oversubscription::refuse;
  }
  if (site != Oversubscription::by_dialect) return site;
  const Dialect dialect = facts.request.dialect;
  const bool is_openmpi = dialect == Dialect::openmpi4 || dialect == Dialect::openmpi5;
  return facts.job && is_openmpi ? Oversubscription::refuse : Oversubscription::warn;
}

// The node is crowded because Slurm itself put more tasks than CPUs there.
bool job_overcommits(const Facts& facts, const Plan& plan) {
  return facts.job &&
         std::all_of(plan.nodes.begin(), plan.nodes.end(), [](const PlannedNode& node) {
           return node.ranks <= std::max(node.cpus, node.slots);
         });
}

void judge_oversubscription(const Facts& facts, const PlannedNode& crowded, Plan& plan) {
  const std::string what = describe_crowding(facts, plan, crowded, 1);
  const auto policy =
      job_overcommits(facts, plan) ? Oversubscription::allow : oversubscription_policy(facts);
  if (policy == Oversubscription::refuse) {
    throw Error(what, facts.job
                          ? fmt::format("ask Slurm for more (--ntasks={}), or add --oversubscribe",
                                        plan.layout.size())
                          : "start fewer ranks, or add --oversubscribe");
  }
  if (policy == Oversubscription::warn) plan.warnings.push_back(what + ", so they share CPUs");
  plan.decisions.push_back({"CPUs", "shared", what});
}

bool is_slice(const Facts& facts, const place::Placement& placement) {
  if (!facts.job || facts.job->components.size() > 1 || placement.per_node) return false;
  long long slots = 0;
  for (const PlannedNode& node : placement.nodes) slots += node.slots;
  return facts.job->components.front().task_count_named && placement.layout.size() < slots;
}

void give_each_rank(int width, Plan& plan) {
  for (PlannedNode& node : plan.nodes) node.cpus_per_rank = node.ranks > 0 ? width : 0;
}

void share_out_slice(const Facts& facts, Plan& plan) {
  const int by_job = facts.job->components.front().cpus_per_task;
  const auto levels = split(lookup(facts.environment, "OMP_NUM_THREADS").value_or(""), ", ");
  const int threads = static_cast<int>(std::clamp<long long>(
      levels.empty() ? 0 : to_integer(levels.front()).value_or(0), 0, limits::cpus_per_node));
  const bool by_threads = threads > by_job && crowded_node(plan, threads) == nullptr;
  const int width = by_threads ? threads : crowded_node(plan, by_job) == nullptr ? by_job : 1;
  give_each_rank(width, plan);
  plan.decisions.push_back(
      {"CPUs", fmt::format("{} for each rank", width),
       fmt::format(
           "the launch is a slice of the job, and takes {}",
           by_threads ? "OMP_NUM_THREADS" : "the job's CPUs for each task, as far as they fit")});
}

void share_out_nodes(const Allocation& job, Plan& plan) {
  std::vector<bool> by_job;
  for (const JobComponent& component : job.components)
    by_job.push_back(component.cpus_per_task_named);
  for (const PlannedNode& node : plan.nodes) {
    if (1LL * node.ranks * job.components[node.component].cpus_per_task > node.cpus)
      by_job[node.component] = false;
  }
  std::vector<int> widths;
  for (PlannedNode& node : plan.nodes) {
    if (node.ranks == 0) continue;
    node.cpus_per_rank = by_job[node.component] ? job.components[node.component].cpus_per_task
                                                : node.cpus / node.ranks;
    widths.push_back(node.cpus_per_rank);
  }
  const auto range = std::minmax_element(widths.begin(), widths.end());
  const std::string most =
      *range.first == *range.second ? "" : fmt::format(" to {}", *range.second);
  plan.decisions.push_back({"CPUs", fmt::format("{}{} for each rank", *range.first, most),
                            by_job.front() ? "the job's --cpus-per-task"
                                           : "an even share of the job's CPUs on each node"});
}

}  // namespace

CpuUse share_cpus(const Facts& facts, const place::Placement& placement, Plan& plan) {
  const Binding& binding = facts.request.binding;
  CpuUse use;
  use.asked_for =
      binding.cpus_per_rank || (facts.job && facts.job->components.front().cpus_per_task_named);
  if (const PlannedNode* crowded = crowded_node(plan, binding.cpus_per_rank.value_or(1))) {
    if (binding.cpus_per_rank > 1 && !facts.request.mapping.oversubscribe.value_or(false)) {
      throw Error(describe_crowding(facts, plan, *crowded, *binding.cpus_per_rank),
                  "start fewer ranks, or give each fewer CPUs");
    }
    judge_oversubscription(facts, *crowded, plan);
    use.oversubscribed = true;
    return use;
  }
  if (binding.unbound) {
    plan.decisions.push_back(
        {"CPUs", "all on the rank's node", "the ranks were asked to be unbound"});
    return use;
  }
  // A choice among particular CPUs needs all of them to choose from.
  const bool picks_cpus = !binding.cpu_list.empty() || !binding.cpus_by_local_rank.empty() ||
                          !binding.cores_by_rank.empty();
  use.is_slice = is_slice(facts, placement) && !picks_cpus;
  if (binding.cpus_per_rank) {
    give_each_rank(*binding.cpus_per_rank, plan);
    plan.decisions.push_back({"CPUs", fmt::format("{} for each rank", *binding.cpus_per_rank),
                              "the command line asks for it"});
  } else if (use.is_slice) {
    share_out_slice(facts, plan);
  } else if (facts.job) {
    share_out_nodes(*facts.job, plan);
  }
  return use;
}

}  // namespace instep::plan
