#include "binding/binding.h"
#include "model/error.h"
#include "mpirun/plan/hosts.h"
#include "mpirun/plan/stages.h"

namespace instep::plan {
namespace {

// The first node that lacks `width` CPUs for each of its ranks.
const PlannedNode* crowded_node(const Plan& plan, int width) {
  const auto found = std::ranges::find_if(plan.nodes, [&](const PlannedNode& node) {
    return node.cpus > 0 && 1LL * node.ranks * width > node.cpus;
  });
  return found == plan.nodes.end() ? nullptr : &*found;
}

std::string describe_crowding(const Facts& facts, const Plan& plan, const PlannedNode& crowded,
                              int width) {
  const long long cpus = sum_of(map_list(plan.nodes, &PlannedNode::cpus));
  const std::string each = width > 1 ? " of " + counted(width, "CPU") : "";
  if (1LL * plan.spec.layout.size() * width > cpus) {
    return fmt::format("{}{} do not fit {}", counted(plan.spec.layout.size(), "rank"), each,
                       describe_room(facts));
  }
  return fmt::format("{}{} do not fit {}, where the launch has {}", counted(crowded.ranks, "rank"),
                     each, crowded.name, counted(crowded.cpus, "CPU"));
}

Oversubscription oversubscription_policy(const Facts& facts, const Plan& plan) {
  // Slurm itself may have put more tasks than CPUs on a node.
  const auto fits = [](const PlannedNode& node) {
    return node.ranks <= std::max(node.cpus, node.slots);
  };
  if (facts.job && std::ranges::all_of(plan.nodes, fits)) return Oversubscription::allow;
  const Oversubscription site = facts.settings.oversubscription.value;
  if (const auto asked = facts.request.mapping.oversubscribe) {
    return *asked ? Oversubscription::allow : Oversubscription::refuse;
  }
  if (site != Oversubscription::by_dialect) return site;
  return facts.job && is_open_mpi(facts.request.dialect) ? Oversubscription::refuse
                                                         : Oversubscription::warn;
}

void judge_oversubscription(const Facts& facts, const PlannedNode& crowded, Plan& plan) {
  const std::string what = describe_crowding(facts, plan, crowded, 1);
  const auto policy = oversubscription_policy(facts, plan);
  if (policy == Oversubscription::refuse) {
    throw Error(what, facts.job
                          ? fmt::format("ask Slurm for more (--ntasks={}), or add --oversubscribe",
                                        plan.spec.layout.size())
                          : "start fewer ranks, or add --oversubscribe");
  }
  if (policy == Oversubscription::warn) plan.warnings.push_back(what + ", so they share CPUs");
  plan.decisions.push_back({"CPUs", "shared", what});
}

bool is_slice(const Facts& facts, const Placement& placement) {
  if (!facts.job || facts.job->components.size() > 1 || placement.per_node) return false;
  return facts.job->components.front().task_count_named &&
         placement.layout.size() < placement.slots();
}

void give_each_rank(int width, Plan& plan) {
  for (PlannedNode& node : plan.nodes) node.cpus_per_rank = node.ranks > 0 ? width : 0;
}

// OMP_NUM_THREADS as the first program's ranks would see it; 0 if it is not set.
int threads_asked_for(const Facts& facts) {
  const std::string value =
      value_for(facts.request.segments.front(), facts.environment, "OMP_NUM_THREADS");
  const auto levels = split(value, ", ");
  return static_cast<int>(std::clamp<long long>(
      levels.empty() ? 0 : to_integer(levels.front()).value_or(0), 0, limits::cpus_per_node));
}

void share_out_slice(const Facts& facts, CpuUse& use, Plan& plan) {
  const int by_job = facts.job->components.front().cpus_per_task;
  const int threads = threads_asked_for(facts);
  const bool by_threads = threads > by_job && crowded_node(plan, threads) == nullptr;
  use.width = by_threads ? threads : crowded_node(plan, by_job) == nullptr ? by_job : 1;
  give_each_rank(use.width, plan);
  use.width_is_named |= threads > 0 && threads <= use.width;
  plan.decisions.push_back(
      {"CPUs", fmt::format("{} for each rank", use.width),
       fmt::format("the launch uses a part of the job, and follows {}",
                   by_threads ? "OMP_NUM_THREADS" : "its --cpus-per-task as far as that fits")});
}

void share_out_nodes(const Allocation& job, CpuUse& use, Plan& plan) {
  auto by_job = map_list(job.components, &JobComponent::cpus_per_task_named);
  for (const PlannedNode& node : plan.nodes) {
    if (1LL * node.ranks * job.components[node.component].cpus_per_task > node.cpus)
      by_job[node.component] = false;
  }
  std::vector<int> widths;
  for (PlannedNode& node : plan.nodes) {
    if (node.ranks == 0) continue;
    node.cpus_per_rank = by_job[node.component] ? job.components[node.component].cpus_per_task
                                                : node.cpus / node.ranks;
    node.even_share = !by_job[node.component];
    widths.push_back(node.cpus_per_rank);
  }
  if (by_job.size() == 1 && by_job.front()) use.width = job.components.front().cpus_per_task;
  const auto [least, most] = std::ranges::minmax(widths);
  plan.decisions.push_back(
      {"CPUs",
       (least == most ? "" : fmt::format("{} to ", least)) + fmt::format("{} for each rank", most),
       by_job.front() ? "the job's --cpus-per-task"
                      : "an even share of the job's CPUs on each node"});
}

Decision choose_default_binding(const Facts& facts, const CpuUse& use, Plan& plan) {
  LaunchSpec& spec = plan.spec;
  const Family family = facts.library.family;
  const auto adopt = [&](Binding binding) {
    binding.report = spec.binding.report;
    binding.memory = spec.binding.memory;
    binding.gpus_per_rank = spec.binding.gpus_per_rank;
    binding.hwthreads_as_cpus |= spec.binding.hwthreads_as_cpus;
    spec.binding = std::move(binding);
  };
  if (plan.route == Route::direct)
    return {"binding", "by Slurm", "no part of instep runs on the nodes"};
  if (use.oversubscribed) return {"binding", "none", "the ranks share CPUs"};
  if (const auto& site = facts.settings.default_binding; site.value) {
    adopt(*site.value);
    return {"binding", "the default that is set", site.origin};
  }
  if (!facts.job && spec.binding.gpus_per_rank > 0) {
    spec.binds_shares = true;
    return {"binding", "by instep", "each rank gets its own share of the CPUs, next to its GPUs"};
  }
  if (!facts.job) {
    if (is_open_mpi(family)) {
      adopt(binding::default_binding(spec.dialect, spec.layout.size(), false));
    }
    spec.binds_shares = traits_of(family).binds_to_shares;
    return {"binding", "the library's default", "as under its own launcher"};
  }
  const bool launcher_binds = traits_of(family).binds_in_job;
  if (use.is_slice && !use.width_is_named && !launcher_binds) {
    return {"binding", "to the job's CPUs",
            "nothing says how many threads a rank has, and the library's launcher binds nothing"};
  }
  spec.binds_shares = true;
  return {"binding", "by instep", "each rank gets its own share of the job's CPUs"};
}

}  // namespace

CpuUse share_cpus(const Facts& facts, const Placement& placement, Plan& plan) {
  const Binding& binding = facts.request.binding;
  CpuUse use;
  use.width_is_named =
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
  use.is_slice = is_slice(facts, placement);
  if (binding.cpus_per_rank) {
    give_each_rank(use.width = *binding.cpus_per_rank, plan);
    plan.decisions.push_back(
        {"CPUs", fmt::format("{} for each rank", use.width), "the command line asks for it"});
  } else if (use.is_slice) {
    share_out_slice(facts, use, plan);
  } else if (facts.job) {
    share_out_nodes(*facts.job, use, plan);
  }
  if (binding.unbound) {
    if (facts.job || binding.cpus_per_rank) plan.decisions.pop_back();
    give_each_rank(0, plan);
    plan.decisions.push_back(
        {"CPUs", "all on the rank's node", "the ranks were asked to be unbound"});
  }
  return use;
}

void choose_binding(const Facts& facts, const CpuUse& use, Plan& plan) {
  LaunchSpec& spec = plan.spec;
  spec.oversubscribed = use.oversubscribed;
  plan.decisions.push_back(
      spec.binding.chooses_cpus()
          ? Decision{"binding", "by instep", "the command line chooses the CPUs"}
          : choose_default_binding(facts, use, plan));
  if (const int gpus = spec.binding.gpus_per_rank; gpus > 0) {
    plan.decisions.push_back({"GPUs", std::to_string(gpus) + " for each rank",
                              "the nearest to its CPUs, shared evenly if ranks outnumber them"});
  }
  // Slurm has counted the CPUs, and may have counted each hardware thread of a core as one.
  if (facts.job && spec.binding.chooses_cpus()) spec.binding.overload_allowed = true;
}

}  // namespace instep::plan
