#include "plan/environment.h"

#include <algorithm>

#include "env/rules.h"

namespace instep::plan {
namespace {

void set_defaults(const Facts& facts, const CpuUse& use, Plan& plan) {
  const auto set_default = [&](const char* name, const std::string& value, const char* reason) {
    const bool ruled = std::any_of(plan.changes.begin(), plan.changes.end(),
                                   [&](const auto& change) { return change.name == name; });
    if (!plan.environment.contains(name) && !ruled) plan.change(name, value, reason);
  };
  const Family family = facts.library.family;
  const bool by_slurm = plan.route == Route::srun;
  if (by_slurm && plan.orders.protocol == Protocol::pmix) {
    set_default(
        "SLURM_PMIX_FENCE", "ring",
        "Slurm's other fence can let a rank through early, which crashes its peer in MPI_Init");
    set_default("PMIX_MCA_psec", "native",
                "the one PMIx security module that Slurm and every library have");
  }
  // Through libpmi2 Intel MPI insists on a process map, and a long one does not fit a PMI value.
  constexpr std::size_t most_runs_in_a_map = 40;
  if (family == Family::intel && plan.layout.runs().size() > most_runs_in_a_map) {
    plan.change("I_MPI_PMI_LIBRARY", {}, "libpmi2 cannot carry the map of so irregular a layout");
  } else if (by_slurm && plan.orders.protocol == Protocol::pmi && family == Family::intel &&
             lookup(plan.environment, "I_MPI_PMI_LIBRARY").value_or("").find("libpmi2") ==
                 std::string_view::npos) {
    plan.change("I_MPI_PMI_LIBRARY", facts.slurm.libpmi2,
                "Intel MPI reaches Slurm's pmi2 plugin only through it");
  }
  if (family == Family::openmpi && use.oversubscribed) {
    set_default("OMPI_MCA_mpi_yield_when_idle", "1",
                "ranks that share CPUs must not spin while they wait");
  }
  if (family != Family::openmpi && family != Family::none) {
    set_default("GFORTRAN_UNBUFFERED_PRECONNECTED", "y",
                "Fortran's output shows as it is written, as under Hydra");
  }
  if (family == Family::intel && plan.orders.binding.chooses_cpus()) {
    set_default("I_MPI_PIN", "0",
                "the library's own pinning would undo the binding that was asked for");
  }
  if (family == Family::mvapich && plan.orders.binding.chooses_cpus()) {
    for (const char* name : {"MV2_ENABLE_AFFINITY", "MVP_ENABLE_AFFINITY"}) {
      set_default(name, "0", "the library's own pinning would undo the binding that was asked for");
    }
  }
  int narrowest = limits::cpus_per_node;
  for (const PlannedNode& node : plan.nodes) {
    const int by_job = facts.job ? facts.job->components[node.component].cpus_per_task : 1;
    const int unbound_width = std::max(std::min(by_job, node.cpus / std::max(node.ranks, 1)), 1);
    if (node.ranks > 0)
      narrowest = std::min(narrowest, node.cpus_per_rank > 0 ? node.cpus_per_rank : unbound_width);
  }
  if (use.asked_for)
    set_default("OMP_NUM_THREADS", std::to_string(narrowest), "the CPUs that each rank was given");
}

}  // namespace

void prepare_environment(const Facts& facts, const CpuUse& use, bool through_srun, Plan& plan) {
  plan.environment = facts.environment;
  const env::Launch launch{plan.route, plan.orders.protocol, through_srun};
  for (EnvironmentChange& change :
       env::clean(facts.environment, launch, facts.settings.environment_rules)) {
    plan.change(change.name, std::move(change.value), std::move(change.reason));
  }
  if (facts.job && facts.job->components.size() == 1) {
    plan.change("SLURM_HET_SIZE", {}, "is left from a heterogeneous job, and this one is not");
  }
  set_defaults(facts, use, plan);
  // What the user passes on by name arrives even if a rule took it from srun.
  for (Program& program : plan.orders.programs) {
    for (Variable& variable : program.variables) {
      if (!variable.value && variable.name.starts_with("SLURM_") &&
          !plan.environment.contains(variable.name)) {
        variable.value = lookup(facts.environment, variable.name);
      }
    }
  }
}

}  // namespace instep::plan
