#include "mpirun/plan/steps.h"

#include <algorithm>

#include "model/error.h"
#include "slurm/srun.h"

namespace instep::plan {
namespace {

// 22.05 refuses a step if any node that it might choose has fewer GPUs than the step names.
void exclude_nodes_with_fewer_gpus(const Allocation& job, const std::vector<int>& counts,
                                   std::vector<slurm::StepPart>& parts) {
  std::vector<int> most(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    for (const int gpus : parts[i].gpus) most[i] = std::max(most[i], gpus);
  }
  for (std::size_t i = 0; i < job.nodes.size(); ++i) {
    const JobNode& node = job.nodes[i];
    if ((i >= counts.size() || counts[i] == 0) && node.gpus < most[node.component]) {
      parts[node.component].excluded.push_back(node.name);
    }
  }
}

// The tasks, component by component, on just the nodes that have any.
std::vector<slurm::StepPart> parts_of(const Allocation& job, const Layout& tasks) {
  std::vector<slurm::StepPart> parts(job.components.size());
  const std::vector<int> counts = tasks.counts();
  std::vector<int> index_in_part;
  int last_cpus = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const JobNode& node = job.nodes[i];
    slurm::StepPart& part = parts[node.component];
    index_in_part.push_back(static_cast<int>(part.nodes.size()));
    if (counts[i] == 0) continue;
    part.overcommit |= counts[i] > node.cpus;
    part.shares_cores |= counts[i] > node.cpus / node.cpus_per_core;
    part.nodes_differ |= !part.nodes.empty() && node.cpus != last_cpus;
    last_cpus = node.cpus;
    part.nodes.push_back(node.name);
    part.gpus.push_back(node.gpus);
    if (parts.size() > 1) part.component = node.component;
  }
  exclude_nodes_with_fewer_gpus(job, counts, parts);
  for (const Layout::Run& run : tasks.runs()) {
    // A run that crosses into the next component has one round; the route was chosen so.
    for (int first = run.first_node, end = first; first < run.first_node + run.nodes; first = end) {
      const int component = job.nodes[first].component;
      while (end < run.first_node + run.nodes && job.nodes[end].component == component) ++end;
      parts[component].layout.append(
          {index_in_part[first], end - first, run.ranks_each, run.rounds});
    }
  }
  std::erase_if(parts, [](const slurm::StepPart& part) { return part.nodes.empty(); });
  return parts;
}

Layout one_task_for_each_agent(const Plan& plan) {
  Layout tasks;
  for (std::size_t i = 0; i < plan.nodes.size(); ++i) {
    tasks.append(static_cast<int>(i), plan.nodes[i].has_agent ? 1 : 0);
  }
  return tasks;
}

}  // namespace

void add_step(const Facts& facts, Plan& plan) {
  const Program& program = plan.spec.programs.front();
  const std::string& path = program.argv.front();
  const bool ranks_are_tasks = plan.spec.shape.ranks_are_tasks();
  slurm::Step step{
      path.substr(path.rfind('/') + 1), ranks_are_tasks ? plan.plugin : "none",
      parts_of(*facts.job, ranks_are_tasks ? plan.spec.layout : one_task_for_each_agent(plan))};
  step.is_supervised = plan.route != Route::direct;
  if (plan.route == Route::direct) {
    step.task = program.argv;
    step.extra_arguments.push_back("--chdir=" + program.directory);
  } else {
    step.task = {ranks_are_tasks ? facts.machine.helper : facts.machine.agent};
  }
  for (const auto& argument : facts.settings.srun_arguments) {
    step.extra_arguments.push_back(step.is_supervised
                                       ? slurm::also_exporting(argument.value, channel_variable)
                                       : argument.value);
  }
  const slurm::Redirections redirected = slurm::redirections_in(step.extra_arguments);
  plan.spec.slurm_takes_input = redirected.input;
  plan.spec.slurm_takes_out = redirected.out;
  plan.spec.slurm_takes_err = redirected.err;
  plan.step = slurm::srun_command(facts.slurm.srun, step);
  plan.decisions.push_back({"step", "holds all that the job has on its nodes",
                            "it overlaps other steps, so it never waits for them"});
}

}  // namespace instep::plan
