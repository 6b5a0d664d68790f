#include "plan/binding_choice.h"

#include "place/binding.h"
#include "plan/route.h"

namespace instep::plan {
namespace {

// Whether ranks get the same number of CPUs on all the nodes of each component.
bool has_even_widths(const Plan& plan) {
  const PlannedNode* before = nullptr;
  for (const PlannedNode& node : plan.nodes) {
    if (node.ranks == 0) continue;
    if (before != nullptr && before->component == node.component &&
        before->cpus_per_rank != node.cpus_per_rank)
      return false;
    before = &node;
  }
  return true;
}

// Says who binds the ranks when the command line does not choose their CPUs.
void choose_default_binding(const Facts& facts, CpuUse& use, Plan& plan) {
  Orders& orders = plan.orders;
  const auto adopt = [&](Binding binding) {
    binding.report = orders.binding.report;
    binding.memory = orders.binding.memory;
    binding.hwthreads_as_cpus |= orders.binding.hwthreads_as_cpus;
    orders.binding = std::move(binding);
  };
  const auto& site = facts.settings.default_binding;
  if (site.value && !use.oversubscribed) {
    adopt(*site.value);
    use.is_slice &= !site.value->unbound;
    plan.decisions.push_back({"binding", "the default that is set", site.origin});
  } else if (!facts.job) {
    if (facts.library.family == Family::openmpi) {
      adopt(place::default_binding(orders.dialect, plan.layout.size(), use.oversubscribed));
    }
    plan.decisions.push_back({"binding", "the library's default", "as under its own launcher"});
  } else if (!facts.slurm.binds_tasks || use.oversubscribed) {
    plan.decisions.push_back(
        {"binding", "none",
         use.oversubscribed ? "the ranks share CPUs" : "this Slurm does not bind tasks"});
  } else if (plan.route == Route::srun && has_even_widths(plan)) {
    plan.decisions.push_back(
        {"binding", "by Slurm", "it binds each task to the CPUs that it was given"});
  } else {
    // Ranks that may spawn get the whole node as their step, so Slurm cannot keep them apart.
    const bool spawns = facts.library.may_spawn && orders.universe_size > plan.layout.size();
    const bool claims =
        use.is_slice && (spawns || plan.route == Route::vendor || runs_in_place(facts, plan));
    orders.cpus = claims ? Orders::Cpus::claim : Orders::Cpus::even_share;
    orders.cpus_per_rank = has_even_widths(plan) && facts.job->components.size() == 1
                               ? plan.nodes[plan.layout.node_of(0)].cpus_per_rank
                               : 0;
    plan.decisions.push_back({"binding", "by instep", "each rank gets its own share of the CPUs"});
  }
}

}  // namespace

void choose_binding(const Facts& facts, CpuUse& use, Plan& plan) {
  Orders& orders = plan.orders;
  orders.oversubscribed = use.oversubscribed;
  if (orders.binding.chooses_cpus()) {
    plan.decisions.push_back({"binding", "by instep", "the command line chooses the CPUs"});
  } else {
    choose_default_binding(facts, use, plan);
  }
  // Slurm has counted the CPUs, and may have counted each hardware thread of a core as one.
  if (facts.job && orders.binding.chooses_cpus()) orders.binding.overload_allowed = true;
  if (plan.route == Route::native && facts.library.may_spawn &&
      orders.universe_size > plan.layout.size()) {
    use.is_slice = false;
  }
}

}  // namespace instep::plan
