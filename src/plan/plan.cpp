#include "plan/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "env/rules.h"
#include "model/text.h"
#include "place/binding.h"
#include "place/hosts.h"
#include "place/nodes.h"
#include "plan/cpus.h"
#include "plan/route.h"
#include "plan/steps.h"
#include "plan/vendor.h"

namespace instep::plan {
namespace {

void explain_inputs(const Facts& facts, Plan& plan) {
  const MpiLibrary& library = facts.library;
  const std::string version = library.version.empty() ? "" : " " + library.version;
  plan.decisions.push_back(
      {"library", std::string(name_of(library.family)) + version, library.evidence});
  if (facts.job) {
    plan.decisions.push_back({"allocation", place::describe_room(facts),
                              facts.job->from_record
                                  ? "the job's record, and the variables that agree with it"
                                  : "the SLURM_* variables alone"});
  }
  const auto& segments = facts.request.segments;
  const bool counted_by_user =
      std::all_of(segments.begin(), segments.end(),
                  [](const Segment& segment) { return segment.count.has_value(); });
  const char* by_default = facts.request.mapping.per_node ? "the count for each node"
                           : facts.job && facts.request.hosts.entries.empty()
                               ? "no count was given, so the job's tasks"
                               : "no count was given, so the hosts' slots";
  plan.decisions.push_back({"ranks", std::to_string(plan.layout.size()),
                            counted_by_user ? "the command line asks for it" : by_default});
}

// Puts a directory of the program's --prefix before those of a search path.
Variable prefixed(const Facts& facts, const Segment& segment, const std::string& name,
                  const char* directory) {
  std::optional<std::string> value(lookup(facts.environment, name));
  for (const Variable& variable : segment.variables) {
    if (variable.name == name && variable.value) value = variable.value;
  }
  return {name, segment.prefix + directory + (value && !value->empty() ? ":" + *value : "")};
}

Program program_for(const Facts& facts, const Segment& segment, int count) {
  Program program{count,
                  segment.argv,
                  segment.directory,
                  segment.search_path,
                  segment.variables,
                  segment.inheritance,
                  segment.umask.value_or(-1)};
  // Always named, because srun would fall back to /tmp on a node that lacks the directory.
  if (!program.directory.starts_with('/')) {
    program.directory =
        facts.machine.directory + (program.directory.empty() ? "" : "/" + program.directory);
  }
  if (!segment.prefix.empty()) {
    program.variables.push_back(prefixed(facts, segment, "PATH", "/bin"));
    program.variables.push_back(prefixed(facts, segment, "LD_LIBRARY_PATH", "/lib"));
  }
  return program;
}

Orders orders_for(const Facts& facts, const place::Placement& placement) {
  const Request& request = facts.request;
  Orders orders;
  orders.family = facts.library.family;
  orders.library_version = facts.library.major_version;
  orders.dialect = request.dialect;
  orders.layout = placement.layout;
  long long slots = 0;
  for (const PlannedNode& node : placement.nodes) slots += std::max(node.slots, node.ranks);
  orders.universe_size = request.universe_size.value_or(std::min<long long>(slots, limits::ranks));
  orders.binding = request.binding;
  orders.gpus_per_rank = request.gpus_per_rank;
  orders.input_ranks = request.console.input_ranks;
  orders.merge_err_into_out = request.console.merge_err_into_out;
  orders.in_job = facts.job.has_value();
  orders.slurm_signals_every_process = facts.job && facts.slurm.signals_every_process;
  orders.grace_seconds = facts.settings.grace_seconds.value;
  for (std::size_t i = 0; i < request.segments.size(); ++i) {
    orders.programs.push_back(program_for(facts, request.segments[i], placement.counts[i]));
  }
  return orders;
}

// The CPUs for each rank, if they are the same on all the nodes of each component.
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

void set_defaults(const Facts& facts, const CpuUse& use, Plan& plan) {
  const auto set_default = [&](const char* name, const std::string& value, const char* reason) {
    const bool ruled = std::any_of(plan.changes.begin(), plan.changes.end(),
                                   [&](const auto& change) { return change.name == name; });
    if (!plan.environment.contains(name) && !ruled) env::change(plan, name, value, reason);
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
    env::change(plan, "I_MPI_PMI_LIBRARY", {},
                "libpmi2 cannot carry the map of so irregular a layout");
  } else if (by_slurm && plan.orders.protocol == Protocol::pmi && family == Family::intel &&
             lookup(plan.environment, "I_MPI_PMI_LIBRARY").value_or("").find("libpmi2") ==
                 std::string_view::npos) {
    env::change(plan, "I_MPI_PMI_LIBRARY", facts.slurm.libpmi2,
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

void prepare_environment(const Facts& facts, const CpuUse& use, bool through_srun, Plan& plan) {
  plan.environment = facts.environment;
  const env::Launch launch{plan.route, plan.orders.protocol, through_srun};
  for (EnvironmentChange& change :
       env::clean(facts.environment, launch, facts.settings.environment_rules)) {
    env::change(plan, change.name, std::move(change.value), std::move(change.reason));
  }
  if (facts.job && facts.job->components.size() == 1) {
    env::change(plan, "SLURM_HET_SIZE", {},
                "is left from a heterogeneous job, and this one is not");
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

}  // namespace

Plan make_plan(const Facts& facts) {
  const place::Placement placement = place::place_ranks(facts);
  Plan plan;
  plan.nodes = placement.nodes;
  plan.layout = placement.layout;
  plan.orders = orders_for(facts, placement);
  plan.warnings = facts.request.warnings;
  explain_inputs(facts, plan);
  CpuUse use = share_cpus(facts, placement, plan);
  choose_route(facts, plan);
  choose_binding(facts, use, plan);

  const bool in_place = plan.route == Route::native && runs_in_place(facts, plan);
  prepare_environment(facts, use, facts.job && !in_place, plan);
  constexpr Orders::Role roles[] = {Orders::Role::task, Orders::Role::node, Orders::Role::vendor};
  plan.orders.role = roles[static_cast<int>(plan.route)];
  if (plan.route == Route::vendor) {
    hand_over(facts, plan);
  } else if (!in_place) {
    add_steps(facts, use, placement.names_hosts, plan);
  } else if (facts.job) {
    plan.decisions.push_back({"step", "none",
                              facts.slurm.srun.empty()
                                  ? "srun is not on PATH"
                                  : facts.settings.in_place.origin + " asks for it"});
  }
  return plan;
}

}  // namespace instep::plan
