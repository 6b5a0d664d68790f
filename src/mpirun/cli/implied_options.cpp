#include <cstring>

#include "model/family_traits.h"
#include "mpi/parameter_files.h"
#include "mpirun/cli/draft.h"
#include "mpirun/cli/scanner.h"
#include "mpirun/cli/text_file.h"

namespace instep::cli {
namespace {

bool is_true(Use given) {
  const auto number = to_integer(given.values[0]);
  return number ? number != 0 : parse_truth(given.values[0]);
}

void set_timeout_signal(Draft& draft, Use given) {
  constexpr int last_signal = 64;
  draft.request.end.timeout_signal = parse_number(given.values[0], 1, last_signal);
}

constexpr ImpliedOption parameter_table[] = {
    {"rmaps_base_mapping_policy rmaps_default_mapping_policy", "--map-by"},
    {"rmaps_base_ranking_policy rmaps_default_ranking_policy", "--rank-by"},
    {"hwloc_base_binding_policy hwloc_default_binding_policy", "--bind-to"},
    {"hwloc_base_cpu_list hwloc_base_cpu_set hwloc_default_cpu_list", "--cpu-set"},
    {"hwloc_base_use_hwthreads_as_cpus", "--use-hwthread-cpus"},
    {"hwloc_base_report_bindings", "--report-bindings"},
    {"hwloc_base_mem_alloc_policy hwloc_default_mem_alloc_policy",
     "-membind bind, when it is local_only", open_mpi,
     [](Draft& d, Use u) {
       static constexpr Keyword<const char*> policies[] = {{"none 0", "none"},
                                                           {"local_only 1", "bind"}};
       d.act_as("-membind", {parse_keyword(u.values[0], policies)});
     }},
    {"rmaps_base_oversubscribe", "--oversubscribe"},
    {"rmaps_base_no_oversubscribe", "--nooversubscribe"},
    {"rmaps_base_no_schedule_local", "--nolocal"},
    {"rmaps_base_display_map", "--display-map"},
    {"rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", "--cpus-per-proc"},
    {"rmaps_base_n_pernode rmaps_ppr_n_pernode", "--npernode"},
    {"rmaps_base_n_persocket rmaps_ppr_n_persocket", "--npersocket"},
    {"rmaps_base_pattern rmaps_ppr_pattern", "--ppr"},
    {"rmaps_base_pernode rmaps_ppr_pernode", "--pernode"},
    {"rmaps_base_bynode", "--bynode"},
    {"rmaps", "--map-by seq, when it is seq", open_mpi,
     [](Draft& d, Use u) {
       if (u.values[0] == "seq") d.act_as("--map-by", u.values);
     }},
    {"rmaps_rank_file_path orte_rankfile", "--rankfile"},
    {"rmaps_rank_file_physical", "When true, the library's launcher runs the command", open_mpi,
     [](Draft& d, Use u) {
       if (d.claim("physical numbers", true) && is_true(u)) d.hand_over(u, open_mpi);
     }},
    {"orte_default_hostfile prte_default_hostfile", "--default-hostfile", open_mpi,
     [](Draft& d, Use u) {
       d.source = Source::implied;
       if (u.values[0] != "none") d.act_as("--hostfile", u.values);
     }},
    {"plm_rsh_agent plm_ssh_agent orte_rsh_agent", "-launcher-exec"},
    {"plm_rsh_args plm_ssh_args", "-bootstrap-exec-args"},
    {"orte_tag_output", "--tag-output"},
    {"orte_timestamp_output", "--timestamp-output"},
    {"orte_output_filename", "--output-filename"},
    {"orte_execute_quiet", "--quiet"},
    {"odls_base_sigkill_timeout", "The grace period is at least this many seconds", open_mpi,
     [](Draft& d, Use u) {
       if (d.claim("the grace", true))
         d.request.end.least_grace_seconds = parse_duration(u.values[0]);
     }},
    {"orte_abort_on_non_zero_status prte_abort_on_non_zero_status state_base_error_nonzero_exit",
     "When false, a rank's exit status ends no other rank, and the launch's is 0", open_mpi,
     [](Draft& d, Use u) {
       if (d.claim("other statuses", true)) d.request.end.exit_status_counts &= is_true(u);
     }},
    {"orte_allowed_exit_without_sync prte_allowed_exit_without_sync",
     "When true, a rank may exit without MPI_Finalize", open_mpi,
     [](Draft& d, Use u) {
       if (d.claim("early exits", true)) d.request.end.unfinalized_exit_fails = !is_true(u);
     }},
    {"mca_base_env_list", "-x, for each item between semicolons", open_mpi, export_variable_list},
};

// Where two rows set the same thing, the later wins.
constexpr ImpliedOption variable_table[] = {
    {"MPIEXEC_TIMEOUT", "--timeout", any_family},
    {"MPIEXEC_TIMEOUT_SIGNAL", "The number of the signal that ranks get at the timeout", any_family,
     set_timeout_signal},
    {"HYDRA_HOST_FILE", "--hostfile", mpich_hydra},
    {"HYDRA_BOOTSTRAP HYDRA_LAUNCHER", "-launcher", mpich_hydra},
    {"HYDRA_BOOTSTRAP_EXEC HYDRA_LAUNCHER_EXEC", "-launcher-exec", mpich_hydra},
    {"HYDRA_LAUNCHER_EXTRA_ARGS", "-bootstrap-exec-args", mpich_hydra},
    {"I_MPI_HYDRA_BOOTSTRAP", "-launcher", intel_mpi},
    {"I_MPI_HYDRA_BOOTSTRAP_EXEC", "-launcher-exec", intel_mpi},
    {"I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "-bootstrap-exec-args", intel_mpi},
    {"HYDRA_IFACE", "-iface", mpich_hydra},
    {"HYDRA_BINDING", "--bind-to", mpich_hydra},
    {"HYDRA_MAPPING", "--map-by", mpich_hydra},
    {"HYDRA_MEMBIND", "-membind", mpich_hydra},
    {"HYDRA_ENV", "-genvnone, when it is none", mpich_hydra,
     [](Draft& d, Use u) {
       if (u.values[0] == "none" && !d.common.inheritance) d.act_as("-genvnone");
     }},
    {"I_MPI_GTOOL", "-gtool", intel_mpi, [](Draft& d, Use u) { d.hand_over(u, intel_mpi); }},
    {"I_MPI_HYDRA_HOST_FILE", "--hostfile", intel_mpi},
    {"I_MPI_HYDRA_HOSTS_GROUP", "-hosts", intel_mpi},
    {"I_MPI_PERHOST", "-ppn", intel_mpi},
    {"I_MPI_MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT", "--timeout", intel_mpi},
    {"I_MPI_JOB_TIMEOUT_SIGNAL", "The number of the signal that ranks get at the timeout",
     intel_mpi, set_timeout_signal},
};

void apply_setting(Draft& draft, const ImpliedOption& row, Use given, Source from) {
  if (given.values[0].empty()) return;
  draft.apply(given, from, [&] {
    if (row.apply != nullptr) return row.apply(draft, given);
    if (!row.is_switch()) return draft.act_as(row.meaning, given.values);
    // A false that is given here must still override a true from a weaker source.
    if (draft.claim(row.names, true) && is_true(given)) draft.act_as(row.meaning);
  });
}

void apply_parameters(Draft& draft, Source from) {
  for (const GivenOption& given : std::exchange(draft.parameters, {})) {
    apply_setting(draft, *find_parameter(given.spelling), given, from);
  }
}

void apply_variables(Draft& draft) {
  for (const ImpliedOption& row : variable_table) {
    if ((row.families & only(draft.library.family)) == 0) continue;
    for (const std::string_view name : split(row.names, " ")) {
      // Intel's launcher also heeds those of its variables that -genv sets.
      const auto value =
          row.families == intel_mpi ? draft.variable(name) : lookup(draft.environment, name);
      if (!value) continue;
      const auto apply = [&] {
        apply_setting(draft, row, {nullptr, std::string(name), {std::string(*value)}, ""},
                      Source::environment);
      };
      row.meaning == "--hostfile" ? apply() : draft.unless_unreadable(apply);
    }
  }
  if (draft.library.family == Family::intel) bind_by_pin_variables(draft);
  if (!is_open_mpi(draft.library.family)) return;
  for (const auto& [name, value] : draft.environment) {
    if (!starts_with_any(name, "OMPI_MCA_ PRTE_MCA_")) continue;
    if (const ImpliedOption* row = find_parameter(name.substr(std::strlen("OMPI_MCA_")))) {
      apply_setting(draft, *row, {nullptr, name, {value}, ""}, Source::environment);
    }
  }
}

// Lines of `-x NAME` and `-mca KEY VALUE` options, or of `KEY = VALUE`.
void apply_tune_file(Draft& draft, const std::string& path) {
  const auto read_line = [&](std::string_view line, const std::string& origin) {
    std::vector<std::string> words = words_of(line, Quotes::group);
    const Assignment setting = cut_assignment(without_comment(line));
    if (line[0] != '-' && setting.value) {
      words = {"--mca", std::string(trim(setting.name)), std::string(trim(*setting.value))};
    }
    for (const GivenOption& given : scan_options(words, origin)) {
      if (given.option->topic != Topic::environment || given.option->is("--tune")) {
        throw Error(fmt::format("{} cannot be in a tune file", given.spelling),
                    "it holds -x and --mca options");
      }
      apply_option(draft, given, Source::tune_file);
    }
  };
  std::string text;
  const auto read = [&] { text = read_required(draft.read, path, "tune file"); };
  draft.dialect == Dialect::openmpi4 ? draft.unless_unreadable(read) : read();
  for_each_line(path, text, read_line);
  apply_parameters(draft, Source::tune_file);
}

// The library reads the other parameters from this file itself.
void read_parameter_file(Draft& draft, const std::string& path) {
  const std::string text = draft.read(path).value_or("");
  for_each_line(path, text, [&](std::string_view line, const std::string& origin) {
    const Assignment setting = cut_assignment(without_comment(line));
    const std::string key(trim(setting.name));
    if (!setting.value || find_parameter(key) == nullptr) return;
    std::erase_if(draft.parameters, [&](const GivenOption& weaker) {
      return find_parameter(weaker.spelling) == find_parameter(key);
    });
    draft.parameters.push_back(
        {nullptr, key, {std::string(unquoted(trim(*setting.value)))}, origin});
  });
}

void apply_hydra_defaults(Draft& draft, const std::string& path) {
  const std::string text = draft.read(path).value_or("");
  for_each_line(path, text, [&](std::string_view line, const std::string& origin) {
    for (const GivenOption& given : scan_options(words_of(line, Quotes::group), origin)) {
      apply_option(draft, given, Source::user_file);
    }
  });
}

}  // namespace

std::span<const ImpliedOption> launcher_parameters() { return parameter_table; }
std::span<const ImpliedOption> launcher_variables() { return variable_table; }

const ImpliedOption* find_parameter(std::string_view name) {
  for (const ImpliedOption& row : parameter_table) {
    if (is_among(name, row.names)) return &row;
  }
  return nullptr;
}

void apply_implied_options(Draft& draft) {
  draft.in_segment = false;
  apply_parameters(draft, Source::parameter);
  apply_variables(draft);
  for (const std::string& path : std::exchange(draft.tune_files, {})) apply_tune_file(draft, path);

  const std::string home = value_of(draft.environment, "HOME");
  if (is_open_mpi(draft.library.family)) {
    for (const std::string& path : mpi::parameter_files(draft.library, draft.environment))
      read_parameter_file(draft, path);
    apply_parameters(draft, Source::user_file);
  } else if ((only(draft.library.family) & mpich_hydra) != 0) {
    if (const auto named = lookup(draft.environment, "HYDRA_CONFIG_FILE")) {
      apply_hydra_defaults(draft, std::string(*named));
    } else if (!home.empty()) {
      apply_hydra_defaults(draft, home + "/.mpiexec.hydra.conf");
    }
  }
}

}  // namespace instep::cli
