#include <set>

#include "model/error.h"
#include "mpi/launchers.h"
#include "mpi/workarounds.h"
#include "mpirun/plan/hosts.h"
#include "mpirun/plan/route.h"
#include "mpirun/plan/stages.h"

namespace instep::plan {
namespace {

// Turns on the workarounds that the launch needs and no setting forbids, and gives each its line of
// --explain. Call it once the route is chosen.
void choose_workarounds(const Facts& facts, Plan& plan) {
  const auto& switches = facts.settings.workarounds;
  for (const workarounds::Row& row : workarounds::rows()) {
    if (!row.is_needed(facts, plan.spec)) continue;
    const std::string name(row.name);
    if (const auto set = switches.find(name); set != switches.end() && !set->second.value) {
      plan.decisions.push_back({"workaround", name + " is off", set->second.origin});
    } else {
      plan.spec.workarounds |= workarounds::bit_of(row.workaround);
      plan.decisions.push_back({"workaround", name, std::string(row.fault)});
    }
  }
}

void explain_inputs(const Facts& facts, Plan& plan) {
  const MpiLibrary& library = facts.library;
  const std::string version = library.version.empty() ? "" : " " + library.version;
  plan.decisions.push_back(
      {"library", std::string(name_of(library.family)) + version, library.evidence});
  if (facts.job) {
    plan.decisions.push_back({"allocation", describe_room(facts),
                              facts.job->from_record
                                  ? "the job's record, and the variables that agree with it"
                                  : "the SLURM_* variables alone"});
  }
  const auto has_count = [](const Segment& segment) { return segment.count.has_value(); };
  const bool counted_by_user = std::ranges::all_of(facts.request.segments, has_count);
  const char* by_default = facts.request.mapping.per_node ? "the count for each node"
                           : facts.job && facts.request.hosts.entries.empty()
                               ? "no count was given, so the job's tasks"
                               : "no count was given, so the hosts' slots";
  plan.decisions.push_back({"ranks", std::to_string(plan.spec.layout.size()),
                            counted_by_user ? "the command line asks for it" : by_default});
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
  // Hydra stops where a node lacks the caller's directory. The other launchers go on.
  program.may_lack_directory =
      segment.directory.empty() && traits_of(facts.library.family).goes_on_without_directory;
  if (traits_of(facts.library.family).adds_java_paths) {
    const std::string& library = facts.library.real_path;
    mpi::add_java_paths(program.argv, program.directory, directory_of(library), facts.environment);
  }
  const auto put_prefix_first = [&](const char* name, const char* directory) {
    const std::string rest = value_for(segment, facts.environment, name);
    program.variables.push_back(
        {name, segment.prefix + directory + (rest.empty() ? "" : ":" + rest)});
  };
  if (!segment.prefix.empty()) {
    put_prefix_first("PATH", "/bin");
    put_prefix_first("LD_LIBRARY_PATH", "/lib");
  }
  return program;
}

LaunchSpec spec_for(const Facts& facts, const Placement& placement) {
  const Request& request = facts.request;
  LaunchSpec spec;
  spec.family = facts.library.family;
  spec.library_version = facts.library.major_version;
  spec.dialect = request.dialect;
  spec.traces_crashes = facts.settings.crash_frames.value;
  spec.sets_torch_variables = facts.settings.torch_variables.value;
  spec.watches_transport = request.end.print_summary || !request.end.summary_file.empty();
  if ((facts.library.in_program && !facts.library.is_guess) || facts.library.is_seen)
    spec.library_path = facts.library.path;
  for (std::size_t i = 0; i < request.segments.size(); ++i) {
    spec.programs.push_back(program_for(facts, request.segments[i], placement.counts[i]));
  }
  spec.layout = placement.layout;
  long long slots = 0;
  for (const PlannedNode& node : placement.nodes) slots += std::max(node.slots, node.ranks);
  spec.slots = static_cast<int>(std::min<long long>(slots, limits::ranks));
  spec.universe_size =
      request.universe_size.value_or(traits_of(spec.family).sets_universe_size ? spec.slots : 0);
  spec.survives_failures = !request.end.any_failure_ends_launch;
  spec.binding = request.binding;
  spec.gpus_in_order = request.gpus_in_order;
  spec.input_ranks = request.console.input_ranks;
  spec.merge_err_into_out = request.console.merge_err_into_out;
  spec.in_job = facts.job.has_value();
  spec.slurm_signals_every_process = facts.job && facts.slurm.signals_every_process;
  const Setting<int>& grace = facts.settings.grace_seconds;
  spec.grace_seconds =
      grace.is_default() ? std::max(grace.value, request.end.least_grace_seconds) : grace.value;
  spec.awaits_checkpoints = grace.is_default() && traits_of(spec.family).awaits_checkpoints;
  spec.caller = facts.caller;
  // A login node's limits are not meant for jobs. srun passes on those that the site lets through.
  if (facts.job && !index_of_caller(facts)) spec.caller.limits.clear();
  return spec;
}

void check_named_ranks(const Console& console, int size) {
  const auto check = [&](int rank, std::string_view purpose) {
    if (rank < size) return;
    throw Error(
        fmt::format("rank {} cannot {}: the launch has {}", rank, purpose, counted(size, "rank")),
        "ranks are numbered from 0");
  };
  for (const RankRange& range : console.input_ranks) check(range.first, "read standard input");
  check(console.only_rank.value_or(0), "be the one whose output is shown");
}

CpuUse lay_out(const Facts& facts, const Placement& placement, Plan& plan) {
  plan = {};
  plan.nodes = placement.nodes;
  plan.spec = spec_for(facts, placement);
  plan.warnings = facts.request.warnings;
  explain_inputs(facts, plan);
  return share_cpus(facts, placement, plan);
}

// Open MPI gives a rank its node's name here as that of its processor, so it is the host's own.
void describe_pmix_server(const Facts& facts, Plan& plan) {
  LaunchSpec& spec = plan.spec;
  if (plan.route != Route::native || !offers(spec.protocol, Protocol::pmix)) return;
  const PmixLibrary& pmix = facts.library.pmix;
  if (pmix.can_serve) spec.pmix_library = pmix.path;
  spec.keeps_pmix_security = pmix.names_security;
  std::set<std::string> taken;
  for (std::size_t i = 0; i < plan.nodes.size(); ++i) {
    const std::string host = facts.job ? facts.job->nodes[i].host_name : "";
    spec.node_names.push_back(!host.empty() && taken.insert(host).second ? host
                                                                         : plan.nodes[i].name);
  }
  plan.decisions.push_back({"PMIx", pmix.can_serve ? pmix.path : "instep's own libpmix",
                            pmix.can_serve ? "it is the library's own"
                                           : "the library has no libpmix that is recent enough"});
}

void run_in_place(const Facts& facts, Plan& plan) {
  const auto no_step_because = [&](const std::string& reason) {
    plan.decisions.push_back({"step", "none", reason});
  };
  if (const std::string& trouble = facts.slurm.trouble; !trouble.empty()) {
    no_step_because(trouble);
    plan.warnings.push_back("the ranks run in no step of their own, because " + trouble);
  } else if (facts.slurm.srun.empty()) {
    no_step_because("srun is not on PATH");
  } else if (facts.settings.in_place.value) {
    no_step_because(facts.settings.in_place.origin + " asks for it");
  } else {
    no_step_because(facts.machine.wrapping);
    // A step that mpirun is in gets the signals already.
    if (!facts.job->inside_step) add_signal_step(facts, plan);
  }
}

}  // namespace

Plan make_plan(const Facts& facts) {
  const ForLauncher& for_launcher = facts.request.for_launcher;
  if (!for_launcher.reason.empty()) return hand_over(facts, for_launcher.reason);
  const Placement alone = place_ranks(facts);
  check_named_ranks(facts.request.console, alone.layout.size());
  Plan plan;
  CpuUse use = lay_out(facts, alone, plan);
  if (!facts.job && !is_all_here(facts, plan) && !for_launcher.reason_for_remote_hosts.empty())
    return hand_over(facts, for_launcher.reason_for_remote_hosts);
  if (facts.job) {
    if (const auto moved = place_beside_others(facts, alone, use))
      use = lay_out(facts, *moved, plan);
    claim_cpus(facts, use, plan);
  }
  choose_route(facts, plan);
  choose_binding(facts, use, plan);

  describe_pmix_server(facts, plan);
  choose_workarounds(facts, plan);
  prepare_environment(facts, plan);
  if (has_step(plan.spec.agent_start)) {
    add_step(facts, plan);
    if (facts.machine.has_own_mounts)
      plan.warnings.emplace_back(
          "mpirun is in a mount namespace of its own, but ranks in a step see their nodes' usual "
          "files; enter it in the ranks' command");
  } else if (facts.job) {
    run_in_place(facts, plan);
  }
  plan.endings = traits_of(facts.library.family);
  // Under Slurm's PMIx plugin nothing tells whether a rank had finalized.
  if (ranks_are_tasks(plan.spec.agent_start) && plan.spec.protocol != Protocol::pmi)
    plan.endings.ends_at_status = true;
  return plan;
}

}  // namespace instep::plan
