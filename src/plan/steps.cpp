#include "plan/steps.h"

#include <algorithm>

#include "slurm/srun.h"

namespace instep::plan {
namespace {

using Claim = slurm::Step::Claim;

// The plan's ranks, component by component, on just the nodes that have any.
std::vector<slurm::StepPart> parts_of(const Allocation& job, const Plan& plan) {
  std::vector<slurm::StepPart> parts(job.components.size());
  std::vector<int> index_in_part;
  for (std::size_t i = 0; i < plan.nodes.size(); ++i) {
    const PlannedNode& node = plan.nodes[i];
    slurm::StepPart& part = parts[node.component];
    index_in_part.push_back(static_cast<int>(part.nodes.size()));
    if (node.ranks == 0) continue;
    part.cpus_per_task =
        part.nodes.empty() ? node.cpus_per_rank : std::min(part.cpus_per_task, node.cpus_per_rank);
    part.overcommit |= node.ranks > node.cpus;
    part.nodes.push_back(node.name);
    part.gpus.push_back(job.nodes[i].gpus);
    part.megabytes_per_cpu = job.components[node.component].megabytes_per_cpu;
    if (parts.size() > 1) part.component = node.component;
  }
  for (const Layout::Run& run : plan.layout.runs()) {
    // A run that crosses into the next component has one round; the route was chosen so.
    for (int first = run.first_node, end = first; first < run.first_node + run.nodes; first = end) {
      const int component = plan.nodes[first].component;
      while (end < run.first_node + run.nodes && plan.nodes[end].component == component) ++end;
      parts[component].layout.append(
          {index_in_part[first], end - first, run.ranks_each, run.rounds});
    }
  }
  std::erase_if(parts, [](const slurm::StepPart& part) { return part.nodes.empty(); });
  return parts;
}

slurm::Step step_for(const Facts& facts, const CpuUse& use, const Plan& plan) {
  const Orders& orders = plan.orders;
  const std::string& program = orders.programs.front().argv.front();
  slurm::Step step{program.substr(program.rfind('/') + 1), plan.plugin, parts_of(*facts.job, plan)};
  for (const auto& argument : facts.settings.srun_arguments)
    step.extra_arguments.push_back(argument.value);
  const bool helper_binds = orders.binding.chooses_cpus() || orders.cpus != Orders::Cpus::given;
  step.slurm_binds = !facts.slurm.binds_tasks || !(helper_binds || use.oversubscribed);
  for (slurm::StepPart& part : step.parts) {
    if (helper_binds && !use.is_slice) part.cpus_per_task = 0;
  }
  if (plan.route == Route::native) {
    slurm::StepPart& part = step.parts.front();
    step.plugin = "none";
    part.cpus_per_task = use.is_slice ? part.cpus_per_task * part.layout.size() : 0;
    part.overcommit = false;
    part.layout = {};
    part.layout.append(0, 1);
  }
  return step;
}

}  // namespace

void add_steps(const Facts& facts, const CpuUse& use, bool names_hosts, Plan& plan) {
  slurm::Step step = step_for(facts, use, plan);
  const auto attempt = [&](Claim claim, const Orders& orders) {
    step.claim = claim;
    plan.attempts.push_back(
        slurm::srun_command(facts.slurm.srun, step, facts.machine.helper, to_words(orders)));
  };
  if (!use.is_slice || facts.job->inside_step) {
    attempt(Claim::overlap, plan.orders);
    plan.decisions.push_back(
        {"step", "overlaps others",
         facts.job->inside_step ? "the enclosing step holds CPUs"
                                : "the launch has the use of its nodes, and never waits for them"});
    return;
  }
  attempt(Claim::these_nodes, plan.orders);
  const auto& runs = plan.layout.runs();
  const bool in_blocks =
      std::all_of(runs.begin(), runs.end(), [](const Layout::Run& run) { return run.rounds == 1; });
  const slurm::StepPart& part = step.parts.front();
  const bool may_move =
      !names_hosts && in_blocks && plan.nodes.size() > 1 && part.gpus.front() == 0;
  if (may_move) {
    Orders moved = plan.orders;
    if (plan.route == Route::srun) moved.layout = {};
    attempt(Claim::any_nodes, moved);
  }
  attempt(Claim::overlap, plan.orders);
  plan.decisions.push_back(
      {"step", "takes free CPUs",
       std::string("so that launches at once get different ones; if they are taken it ") +
           (may_move ? "moves to other nodes, or else overlaps" : "overlaps")});
}

}  // namespace instep::plan
