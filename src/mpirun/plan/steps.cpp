#include "mpi/env/rules.h"
#include "mpi/workarounds.h"
#include "mpirun/plan/route.h"
#include "slurm/configuration.h"
#include "slurm/srun.h"

namespace instep::plan {
namespace {

// A list holds whatever order Slurm has its nodes in. It is left out only where that order is the
// job's and the list does harm: its cost to srun and the controller grows with the square of its
// length, and before 24.05 the pmi2 plugin tells listed tasks that none share a node.
bool lists_tasks(const Facts& facts, const Plan& plan) {
  constexpr int longest_cheap_list = 4096;
  const bool misleads = plan.spec.protocol == Protocol::pmi &&
                        !is_on(plan.spec, Workaround::pmi2_answers) &&
                        facts.slurm.version < SlurmVersion{24, 5};
  const bool does_harm = misleads || plan.spec.layout.size() > longest_cheap_list;
  const auto is_dynamic = [](const JobNode& node) { return node.configured_threads == 0; };
  const bool may_differ =
      facts.slurm.may_reorder_steps ||
      (facts.job->from_record && std::ranges::any_of(facts.job->nodes, is_dynamic));
  return ranks_are_tasks(plan.spec.agent_start) && (may_differ || !does_harm);
}

// The tasks, component by component, on just the nodes that have any.
std::vector<slurm::StepPart> parts_of(const Allocation& job, const LaunchSpec& spec,
                                      const Layout& tasks) {
  const bool needs_mask = is_on(spec, Workaround::frequency_mask);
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
    const int whole = needs_mask && slurm::is_whole(node) ? node.configured_threads : 0;
    part.mask_threads = part.nodes.empty() || part.mask_threads == whole ? whole : 0;
    part.nodes.push_back(node.name);
    part.has_gpus |= node.gpus > 0 && is_on(spec, Workaround::uncounted_gpus);
    part.other_resources = job.components[node.component].other_resources;
    part.task_resources = job.components[node.component].task_resources;
    if (parts.size() > 1) part.component = node.component;
  }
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

// Slurm reserves a step's share of the network and of generic resources by its tasks. An agent is
// one task that stands for all its node's ranks, and --gres counts for a node in any case.
void fit_to_ranks(const Facts& facts, bool ranks_are_tasks, slurm::Step& step) {
  std::map<std::string_view, const JobNode*> by_name;
  for (const JobNode& node : facts.job->nodes) by_name[node.name] = &node;
  int most_cpus = 1;
  for (slurm::StepPart& part : step.parts) {
    int fewest_tasks = limits::ranks_per_node;
    for (const std::string& name : part.nodes) {
      most_cpus = std::max(most_cpus, by_name[name]->cpus);
      fewest_tasks = std::min(fewest_tasks, std::max(by_name[name]->tasks, 1));
    }
    part.task_resources = slurm::multiply_resources(part.task_resources, fewest_tasks);
  }
  const std::string_view network = lookup(facts.environment, "SLURM_NETWORK").value_or("");
  if (!ranks_are_tasks && facts.slurm.has_slingshot && !contains(network, "depth="))
    step.extra_arguments.push_back(
        fmt::format("--network={}{}depth={}", network, network.empty() ? "" : ",", most_cpus));
}

slurm::Step step_of(const Facts& facts, const Plan& plan, const Layout& tasks) {
  const Program& program = plan.spec.programs.front();
  const bool has_ranks = ranks_are_tasks(plan.spec.agent_start);
  slurm::Step step{std::string(base_name(program.argv.front())), has_ranks ? plan.plugin : "none",
                   parts_of(*facts.job, plan.spec, tasks)};
  step.is_supervised = plan.route != Route::direct;
  step.lists_tasks = lists_tasks(facts, plan);
  if (plan.route == Route::direct) {
    step.task = program.argv;
    step.extra_arguments.push_back("--chdir=" + program.directory);
  } else {
    step.task = {has_ranks ? facts.machine.helper : facts.machine.agent};
  }
  fit_to_ranks(facts, has_ranks, step);
  for (const auto& argument : facts.settings.srun_arguments) {
    step.extra_arguments.push_back(step.is_supervised
                                       ? slurm::also_exporting(argument.value, channel_variable)
                                       : argument.value);
  }
  return step;
}

Layout one_task_on_each(const std::vector<int>& nodes) {
  Layout tasks;
  for (const int node : nodes) tasks.append(node, 1);
  return tasks;
}

}  // namespace

Command step_for_agents(const Facts& facts, const Plan& plan, const std::vector<int>& nodes) {
  return slurm::srun_command(facts.slurm.srun, step_of(facts, plan, one_task_on_each(nodes)));
}

void add_signal_step(const Facts& facts, Plan& plan) {
  slurm::Step step = step_of(facts, plan, one_task_on_each(nodes_with_ranks(plan)));
  step.task = {facts.machine.helper, "--report-signals"};
  step.extra_arguments.emplace_back("--input=0");
  plan.signal_step = slurm::srun_command(facts.slurm.srun, step);
  plan.signal_steps_variables = facts.environment;
  for (const EnvironmentChange& change :
       env::clean(facts.environment, {plan.route, plan.spec.protocol, true}, {}))
    plan.signal_steps_variables.erase(change.name);
}

// The remote shell joins its words and has a shell read them again.
Command remote_shell_for(const Facts& facts, const std::string& host) {
  Command command{facts.request.remote_shell};
  command.argv.push_back(host);
  if (const auto traces = lookup(facts.environment, "INSTEP_DEBUG"))
    command.argv.insert(command.argv.end(), {"env", quote("INSTEP_DEBUG=" + std::string(*traces))});
  command.argv.insert(command.argv.end(), {quote(facts.machine.agent), "--contact-from-input"});
  return command;
}

void add_step(const Facts& facts, Plan& plan) {
  const slurm::Step step =
      step_of(facts, plan,
              ranks_are_tasks(plan.spec.agent_start) ? plan.spec.layout
                                                     : one_task_on_each(nodes_with_ranks(plan)));
  const slurm::Redirections redirected = slurm::redirections_in(step.extra_arguments);
  plan.spec.slurm_takes_input = redirected.input;
  plan.spec.slurm_takes_out = redirected.out;
  plan.spec.slurm_takes_err = redirected.err;
  plan.step = slurm::srun_command(facts.slurm.srun, step);
  plan.decisions.push_back({"step", "holds all that the job has on its nodes",
                            "it overlaps other steps, so it never waits for them"});
}

}  // namespace instep::plan
