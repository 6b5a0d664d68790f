#include "mpi/env/rules.h"

#include <algorithm>

#include "model/text.h"

namespace instep::env {
namespace {

constexpr auto strip = Rule::Action::strip;
constexpr auto hide = Rule::Action::hide;
using When = Rule::When;

constexpr Rule built_in_rules[] = {
    {"SLURM_SRUN_COMM_IFHN SLURM_PMI_RESP_IFHN", strip, When::always,
     "it names an interface of the host that submitted the job, which MPI_Init cannot reach"},
    {"PMIX_MCA_ptl", strip, When::not_vendor,
     "it selects a PMIx transport that the server may not have"},
    {"PMI_FD PMI_PORT PMI_ID PMI_RANK PMI_SIZE PMI_JOBID PMI_JOB_ID PMI_KVSNAME PMI_SPAWNED "
     "PMI_HOSTNAME PMI_VERSION PMI_SUBVERSION PMI_PROCESS_MAPPING PMI_LOCAL_RANK PMI_LOCAL_SIZE "
     "I_MPI_NODEMAP_ALGORITHM PMI_UNIVERSE_SIZE PMI_CONTROL_PORT PMI_CONTROL_FD PMI_SHARED_SECRET "
     "PMI_FORK_RANK PMIX_RANK PMIX_ID PMIX_NAMESPACE PMIX_SERVER_* PMIX_SYSTEM_TMPDIR "
     "PMIX_HOSTNAME PMIX_VERSION PMIX_SECURITY_MODE PMIX_GDS_MODULE PMIX_PTL_MODULE "
     "PMIX_BFROP_BUFFER_TYPE PMIX_DSTORE_* PMIX_LAUNCHER_* PMIX_KEEPALIVE_PIPE "
     "PMIX_PARAM_FILE_PASSED SLURM_PMIX_SRV_PORT SLURM_PMIX_MAPPING_SERV "
     "SLURM_PMIXP_ABORT_AGENT_PORT SLURM_PMI2_* SLURM_STEP_RESV_PORTS",
     strip, When::always, "it points at the wire-up of an earlier or enclosing launch"},
    {"OMPI_COMM_WORLD_* OMPI_UNIVERSE_SIZE OMPI_WORLD_* OMPI_NUM_APP_CTX OMPI_FIRST_RANKS "
     "OMPI_APP_CTX_NUM_PROCS OMPI_FILE_LOCATION OMPI_COMMAND OMPI_ARGV OMPI_PARENT_PORT "
     "PRTE_LAUNCHED MPI_LOCALRANKID MPI_LOCALNRANKS HYDI_CONTROL_FD MV2_COMM_WORLD_* MV2_NODE_ID "
     "MV2_NUM_NODES_IN_JOB MPIRUN_RSH_LAUNCH MPIRUN_NPROCS MPIRUN_RANK MPIRUN_ID",
     strip, When::always, "it describes a rank of an earlier or enclosing launch"},
    {"OMPI_MCA_ess OMPI_MCA_ess_base_* OMPI_MCA_pmix OMPI_MCA_schizo OMPI_MCA_orte_launch "
     "OMPI_MCA_orte_hnp_uri OMPI_MCA_orte_local_daemon_uri OMPI_MCA_orte_ess_* "
     "OMPI_MCA_orte_app_num OMPI_MCA_orte_num_nodes OMPI_MCA_orte_bound_at_launch "
     "OMPI_MCA_num_procs OMPI_MCA_orte_precondition_transports "
     "OMPI_MCA_orte_top_session_dir OMPI_MCA_orte_jobfam_session_dir OMPI_MCA_initial_wdir",
     strip, When::always, "it tells Open MPI that another launcher started it"},
    {"I_MPI_PMI_LIBRARY", strip, When::not_slurm_pmi2,
     "it sends Intel MPI to a PMI service that this launch does not use"},
    {"I_MPI_PMI", strip, When::always, "it may choose a protocol that this launch does not use"},
    {"SLURM_NTASKS_PER_* SLURM_NCORES_PER_SOCKET SLURM_NSOCKETS_PER_NODE SLURM_CPUS_PER_TASK "
     "SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_CPUS_PER_GPU SLURM_THREADS "
     "SLURM_THREADS_PER_CORE SLURM_HINT SLURM_OVERCOMMIT",
     hide, When::through_srun,
     "srun would take it as an option, and it may be left over from another job"},
    {"SLURM_MEM_PER_*", hide, When::through_srun,
     "srun fails if two kinds are set, and the step has all the job's memory anyway"},
    {"SLURM_CPU_BIND* SLURM_MEM_BIND*", strip, When::through_srun,
     "a CPU mask from another step or job makes srun fail"},
    {"SLURM_DISTRIBUTION SLURM_DIST_PLANESIZE SLURM_ARBITRARY_NODELIST SLURM_HOSTFILE", hide,
     When::through_srun, "it would move ranks from where instep has placed them"},
    {"SLURM_GPUS SLURM_GPUS_PER_* SLURM_GPU_BIND SLURM_TRES_BIND SLURM_GRES SLURM_GRES_FLAGS "
     "SLURM_STEP_GRES",
     hide, When::through_srun,
     "it would hide some of the job's GPUs, or ask for those of another job"},
    {"SLURM_EXPORT_ENV SRUN_EXPORT_ENV", hide, When::through_srun,
     "it would keep the script's variables from the ranks"},
    {"SLURM_MPI_TYPE", strip, When::always, "it may name a plugin that this library cannot use"},
    {"SLURM_LABELIO SLURM_UNBUFFEREDIO SLURM_STDINMODE SLURM_STDOUTMODE SLURM_STDERRMODE "
     "SRUN_INPUT SRUN_OUTPUT SRUN_ERROR SLURM_DEBUG SLURMD_DEBUG SRUN_DEBUG",
     hide, When::through_srun, "it would redirect or label the ranks' input and output"},
    {"SLURM_EXACT SLURM_EXCLUSIVE SLURM_OVERLAP SLURM_EXTERNAL_LAUNCHER SLURM_SRUN_MULTI "
     "SLURM_WORKING_DIR SLURM_REMOTE_CWD SLURM_BCAST",
     hide, When::through_srun, "it would change what kind of step srun makes"},
    {"SLURM_KILL_BAD_EXIT SLURM_WAIT SLURM_NO_KILL SLURM_EXIT_ERROR SLURM_EXIT_IMMEDIATE", hide,
     When::through_srun, "it would change when the launch ends, or its status"},
    {"SLURM_STEP_ID SLURM_STEPID SLURM_STEP_NODELIST SLURM_STEP_NUM_* SLURM_STEP_TASKS_PER_NODE "
     "SLURM_STEP_LAUNCHER_PORT SLURM_STEP_GPUS SLURM_SRUN_COMM_* SLURM_PTY_*",
     strip, When::through_srun, "it describes an earlier or enclosing step"},
};

bool applies(When when, const Launch& launch) {
  switch (when) {
    case When::through_srun:
      return launch.through_srun;
    case When::not_vendor:
      return launch.route != Route::vendor;
    case When::not_slurm_pmi2:
      return (launch.route != Route::srun && launch.route != Route::direct) ||
             launch.protocol != Protocol::pmi;
    case When::always:
      break;
  }
  return true;
}

// Open MPI passes a spawned rank only variables with its prefix, so their notes have it too.
constexpr std::string_view note_prefixes[] = {"INSTEP_SET_", "OMPI_INSTEP_SET_"};

}  // namespace

std::span<const Rule> rules() { return built_in_rules; }

bool matches(std::string_view pattern, std::string_view name) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                : name == pattern;
}

std::vector<EnvironmentChange> clean(const Environment& environment, const Launch& launch,
                                     const std::vector<ExtraRule>& extra) {
  std::map<std::string, std::optional<EnvironmentChange>> verdicts;  // none: it stays
  const auto for_each_match = [&](std::string_view pattern, auto judge) {
    auto variable = environment.lower_bound(pattern.substr(0, pattern.find('*')));
    for (; variable != environment.end() && matches(pattern, variable->first); ++variable) {
      judge(variable->first);
    }
  };
  for (const Rule& rule : built_in_rules) {
    // Nothing would give a launcher's ranks back what was hidden from it.
    if (!applies(rule.when, launch) || (rule.action == hide && launch.route == Route::vendor))
      continue;
    for (const std::string_view pattern : split(rule.pattern, " ")) {
      for_each_match(pattern, [&](const std::string& name) {
        const auto [verdict, is_first] = verdicts.try_emplace(name);
        if (is_first) verdict->second = {name, {}, std::string(rule.reason), rule.action == hide};
      });
    }
  }
  for (const ExtraRule& rule : extra) {
    const std::string reason = "a rule from " + rule.origin;
    if (rule.action == ExtraRule::Action::keep) {
      for_each_match(rule.pattern, [&](const std::string& name) { verdicts[name].reset(); });
    } else if (rule.action == ExtraRule::Action::strip) {
      for_each_match(rule.pattern, [&](const std::string& name) {
        verdicts[name] = {name, {}, reason};
      });
    } else if (rule.action == ExtraRule::Action::set || !environment.contains(rule.pattern)) {
      verdicts[rule.pattern] = {rule.pattern, rule.value, reason};
    }
  }
  std::vector<EnvironmentChange> changes;
  for (auto& verdict : verdicts) {
    if (verdict.second) changes.push_back(std::move(*verdict.second));
  }
  return changes;
}

// The note has our value, and after a semicolon the earlier one, if there was one.
void set_for_this_node(Environment& environment, const std::string& name,
                       const std::string& value) {
  const auto earlier = lookup(environment, name);
  environment[std::string(note_prefixes[name.starts_with("OMPI_") ? 1 : 0]) + name] =
      value + (earlier ? ";" + std::string(*earlier) : "");
  environment[name] = value;
}

std::vector<Variable> undoing_of_node_variables(const Environment& environment) {
  std::vector<Variable> undoing;
  for (const auto& [note, values] : environment) {
    const auto* prefix = std::ranges::find_if(
        note_prefixes, [&note = note](auto start) { return note.starts_with(start); });
    if (prefix == std::end(note_prefixes)) continue;
    const std::string name = note.substr(prefix->size());
    const std::size_t end = values.find(';');
    undoing.push_back({note});
    if (lookup(environment, name) != values.substr(0, end)) continue;
    undoing.push_back(
        {name, end == std::string::npos ? std::nullopt : std::optional(values.substr(end + 1))});
  }
  return undoing;
}

}  // namespace instep::env
