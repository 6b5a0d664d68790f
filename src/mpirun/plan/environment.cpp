#include "mpi/env/rank_environment.h"
#include "mpi/env/rules.h"
#include "mpi/parameter_files.h"
#include "mpi/workarounds.h"
#include "mpirun/plan/stages.h"
#include "slurm/hostlist.h"
#include "wireup/pmi/mapping.h"

namespace instep::plan {
namespace {

void set_library_defaults(const Facts& facts, Plan& plan) {
  PlannedEnvironment& environment = plan.environment;
  const LaunchSpec& spec = plan.spec;
  const auto set_default = [&](const std::string& name, const std::string& value,
                               const char* reason) {
    // The user, or a rule of the user's or the site's, may have set or removed it.
    if (!environment.variables.contains(name) &&
        std::ranges::count(environment.changes, name, &EnvironmentChange::name) == 0)
      environment.change(name, value, reason);
  };
  const Family family = facts.library.family;
  const FamilyTraits& traits = traits_of(family);
  if (is_on(spec, Workaround::ring_fence))
    set_default("SLURM_PMIX_FENCE", "ring", "the workaround ring_fence");
  if (is_on(spec, Workaround::pmix_security))
    set_default("PMIX_MCA_psec", "native", "the workaround pmix_security");
  if (!plan.plugin.empty() && spec.protocol == Protocol::pmi && traits.loads_pmi_library) {
    if (!pmi::process_mapping(spec.layout, pmi::Rounds::all) && plan.route == Route::srun) {
      environment.change("I_MPI_PMI_LIBRARY", {},
                         "through libpmi2 Intel MPI insists on a process map, and this one is too "
                         "long for a PMI value");
    } else if (!contains(value_of(environment.variables, "I_MPI_PMI_LIBRARY"), "libpmi2")) {
      environment.change("I_MPI_PMI_LIBRARY", facts.slurm.libpmi2,
                         "Intel MPI reaches Slurm's pmi2 plugin only through it");
    }
  }
  if (plan.route == Route::direct && is_open_mpi(family) && spec.protocol == Protocol::pmix) {
    for (const auto& [name, value] : env::open_mpi_wire_up(spec, facts.job->job_id))
      environment.change(name, value, "Open MPI needs it from whoever starts it");
  }
  if (is_open_mpi(family) && spec.oversubscribed) {
    set_default("OMPI_MCA_mpi_yield_when_idle", "1",
                "ranks that share CPUs must not spin while they wait");
  }
  if (traits.lineage == Lineage::hydra) {
    set_default("GFORTRAN_UNBUFFERED_PRECONNECTED", "y",
                "Fortran's output shows as it is written, as under Hydra");
  }
  if (!spec.binding.chooses_cpus() && !spec.binds_shares) return;
  for (const std::string_view name : split(traits.pinning_switches, " ")) {
    set_default(std::string(name), "0", "the library's own pinning would undo instep's binding");
  }
}

void list_restored(const Facts& facts, Plan& plan) {
  const auto restore = [&](std::string_view name) {
    if (const auto value = lookup(facts.environment, name)) {
      plan.spec.restored.push_back({std::string(name), std::string(*value)});
    }
  };
  for (const EnvironmentChange& change : plan.environment.changes) {
    if (change.only_for_srun) restore(change.name);
  }
  restore("SLURM_JOB_NAME");
  if (is_on(plan.spec, Workaround::pmix_node_ids))
    restore("SLURM_NODELIST");  // srun copies the other
  // srun sets these from its own options, but programs size their work by the job's. And an srun
  // inside a rank would inherit the step's distribution without its list.
  for (const char* name : {"SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NNODES", "SLURM_TASKS_PER_NODE",
                           "SLURM_NTASKS_PER_NODE", "SLURM_DISTRIBUTION", "SLURM_DIST_PLANESIZE"}) {
    plan.spec.restored.push_back(
        {name, std::optional<std::string>(lookup(facts.environment, name))});
  }
  // Slurm sets the lists of GPUs anew for each step.
  const auto by_script = env::gpu_lists_chosen_by_script(facts.environment);
  for (const std::string_view name : env::gpu_lists) {
    const auto sets_it = [&](const ExtraRule& rule) {
      return rule.action == ExtraRule::Action::set && rule.pattern == name;
    };
    const bool is_chosen =
        contains(by_script, name) || std::ranges::any_of(facts.settings.environment_rules, sets_it);
    if (!is_chosen || !plan.environment.variables.contains(name)) continue;
    const std::string list = value_of(plan.environment.variables, name);
    // Only one node has the GPU or the MIG slice that a UUID names.
    (contains(list, "GPU-") || contains(list, "MIG-") ? plan.restored_here : plan.spec.restored)
        .push_back({std::string(name), list});
  }
}

// What Slurm would say of a step whose tasks were the ranks.
void describe_ranks_as_step(Plan& plan) {
  std::vector<int> counts = plan.spec.layout.counts();
  std::erase(counts, 0);
  plan.spec.restored.insert(
      plan.spec.restored.end(),
      {{"SLURM_STEP_NUM_TASKS", std::to_string(plan.spec.layout.size())},
       {"SLURM_STEP_TASKS_PER_NODE", slurm::compress_counts(counts)},
       {"SLURM_STEP_NUM_NODES", std::to_string(counts.size())},
       {"SLURM_STEP_NODELIST", slurm::hostlist_of(plan.nodes, &PlannedNode::ranks)}});
}

std::string address_of_first_node(const Facts& facts, const Plan& plan) {
  const int first = plan.spec.layout.node_of(0);
  if (plan.nodes[first].ranks == plan.spec.layout.size()) return "127.0.0.1";
  const JobNode node = facts.job ? facts.job->nodes[first] : JobNode{plan.nodes[first].name};
  return !node.address.empty()     ? node.address
         : !node.host_name.empty() ? node.host_name
                                   : node.name;
}

}  // namespace

std::string value_for(const Segment& segment, const Environment& caller, std::string_view name) {
  std::string value = value_of(caller, name);
  for (const Variable& variable : segment.variables) {
    if (variable.name == name && variable.value) value = *variable.value;
  }
  return value;
}

void clean_environment(const Facts& facts, Plan& plan) {
  PlannedEnvironment& environment = plan.environment;
  environment.variables = facts.environment;
  const env::Launch launch{plan.route, plan.spec.protocol,
                           plan.vendor ? facts.job.has_value() : has_step(plan.spec.agent_start)};
  environment.changes = env::clean(facts.environment, launch, facts.settings.environment_rules);
  for (const EnvironmentChange& change : environment.changes)
    assign(environment.variables, change.name, change.value);
  for (const Variable& undoing : env::undoing_of_node_variables(environment.variables))
    environment.change(undoing.name, undoing.value, "an earlier launch set it for another node");
}

void prepare_environment(const Facts& facts, Plan& plan) {
  clean_environment(facts, plan);
  PlannedEnvironment& environment = plan.environment;
  if (facts.job && facts.job->components.size() == 1) {
    environment.change("SLURM_HET_SIZE", {},
                       "is left from a heterogeneous job, and this one is not");
  }
  set_library_defaults(facts, plan);
  if (is_on(plan.spec, Workaround::pmix_node_ids)) {
    environment.change("SLURM_JOB_NODELIST", slurm::hostlist_of(plan.nodes, &PlannedNode::ranks),
                       "the workaround pmix_node_ids", /*only_for_srun=*/true);
  }
  if (has_step(plan.spec.agent_start)) list_restored(facts, plan);
  if (plan.spec.agent_start == AgentStart::as_task) describe_ranks_as_step(plan);
  plan.spec.first_host = address_of_first_node(facts, plan);
  plan.spec.settings_files = mpi::settings_files(facts.library, facts.environment);
  plan.spec.skips_probes = facts.settings.skip_probes.value && facts.library.is_seen;
  plan.spec.network_libraries = facts.library.network_libraries;
  plan.spec.explains = facts.machine.topology.has_value();
  if (!facts.job && plan.nodes.size() > 1) plan.spec.environment = environment.variables;

  // What the user passes on by name is the caller's value, whatever Slurm makes of it.
  for (Program& program : plan.spec.programs) {
    for (Variable& variable : program.variables) {
      if (variable.value) continue;
      const bool is_slurms = variable.name.starts_with("SLURM_");
      if (!is_slurms || !environment.variables.contains(variable.name)) {
        variable.value =
            lookup(is_slurms ? facts.environment : environment.variables, variable.name);
      }
    }
  }
  if (plan.route != Route::direct) return;
  for (const Variable& variable : plan.spec.programs.front().variables) {
    if (variable.value)
      environment.change(variable.name, variable.value, "the command line sets it");
  }
}

}  // namespace instep::plan
