#include "mpirun/cli/implied_options.h"

#include <fmt/format.h>

#include <utility>

#include "model/family_traits.h"
#include "model/text.h"
#include "mpirun/cli/handlers.h"
#include "mpirun/cli/scanner.h"
#include "mpirun/cli/text_file.h"
#include "mpirun/cli/values.h"

namespace instep::cli {
namespace {

using When = ImpliedOption::When;
using Given = const GivenOption&;

constexpr ImpliedOption parameter_table[] = {
    {"rmaps_base_mapping_policy rmaps_default_mapping_policy", "--map-by", map_by},
    {"rmaps_base_ranking_policy rmaps_default_ranking_policy", "--rank-by", rank_by},
    {"hwloc_base_binding_policy hwloc_default_binding_policy", "--bind-to", bind_to},
    {"hwloc_base_cpu_list hwloc_base_cpu_set hwloc_default_cpu_list", "--cpu-set", set_cpu_list},
    {"hwloc_base_use_hwthreads_as_cpus", "--use-hwthread-cpus", count_hardware_threads,
     When::if_true},
    {"hwloc_base_report_bindings", "--report-bindings", report_bindings, When::if_true},
    {"hwloc_base_mem_alloc_policy hwloc_default_mem_alloc_policy",
     "-membind bind, when it is local_only",
     [](Draft& d, Given g) {
       static constexpr Keyword<const char*> policies[] = {{"none 0", "none"},
                                                           {"local_only 1", "bind"}};
       bind_memory(d, {.values = {parse_keyword(g.values[0], policies)}});
     }},
    {"rmaps_base_oversubscribe", "--oversubscribe", allow_oversubscription, When::if_true},
    {"rmaps_base_no_oversubscribe", "--nooversubscribe", forbid_oversubscription, When::if_true},
    {"rmaps_base_no_schedule_local", "--nolocal", skip_launch_node, When::if_true},
    {"rmaps_base_display_map", "--display-map", display_map, When::if_true},
    {"rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", "--cpus-per-proc", set_cpus_per_rank},
    {"rmaps_base_n_pernode rmaps_ppr_n_pernode", "--npernode", set_per_node},
    {"rmaps_base_n_persocket rmaps_ppr_n_persocket", "--npersocket", set_per_socket},
    {"rmaps_base_pattern rmaps_ppr_pattern", "--ppr", map_by_pattern},
    {"rmaps_base_pernode rmaps_ppr_pernode", "--pernode",
     [](Draft& d, Given) { set_per_node(d, {}); }, When::if_true},
    {"rmaps_base_bynode", "--bynode", [](Draft& d, Given) { map_by_policy(d, "node"); },
     When::if_true},
    {"rmaps", "--map-by seq, when it is seq",
     [](Draft& d, Given g) {
       if (g.values[0] == "seq") map_by_policy(d, "seq");
     }},
    {"rmaps_rank_file_path orte_rankfile", "--rankfile", read_rank_file},
    {"rmaps_rank_file_physical", "When true, the library's launcher runs the line alone",
     [](Draft& d, Given g) { d.bypass(g, open_mpi); }, When::if_true},
    {"orte_default_hostfile prte_default_hostfile", "--default-hostfile",
     [](Draft& d, Given g) {
       d.source = Source::implied;
       // Open MPI passes over a default file that is missing.
       if (g.values[0] != "none" && d.read(g.values[0])) read_host_file(d, g);
     }},
    {"orte_tag_output", "--tag-output", tag_output, When::if_true},
    {"orte_timestamp_output", "--timestamp-output", timestamp_output, When::if_true},
    {"orte_output_filename", "--output-filename", set_output_filename},
    {"orte_execute_quiet", "--quiet", be_quiet, When::if_true},
    {"orte_abort_on_non_zero_status prte_abort_on_non_zero_status",
     "When false, the other ranks run on after one exits with a status that is not 0",
     survive_nonzero_exits, When::if_false},
    {"orte_allowed_exit_without_sync prte_allowed_exit_without_sync",
     "When true, a rank may exit without MPI_Finalize",
     [](Draft& d, Given) { d.request.end.unfinalized_exit_fails = false; }, When::if_true},
    {"mca_base_env_list", "-x, for each item between semicolons", export_variable_list},
};

// Where two rows set the same thing, the later wins.
constexpr ImpliedOption variable_table[] = {
    {"MPIEXEC_TIMEOUT", "--timeout", set_timeout, When::always, any_family},
    {"MPIEXEC_TIMEOUT_SIGNAL", "The number of the signal that ranks get at the timeout",
     set_timeout_signal, When::always, any_family},
    {"HYDRA_HOST_FILE", "--hostfile", read_host_file, When::always, mpich_hydra},
    {"HYDRA_IFACE", "-iface", set_interface, When::always, mpich_hydra},
    {"HYDRA_BINDING", "--bind-to", bind_to, When::always, mpich_hydra},
    {"HYDRA_MAPPING", "--map-by", map_by, When::always, mpich_hydra},
    {"HYDRA_MEMBIND", "-membind", bind_memory, When::always, mpich_hydra},
    {"HYDRA_ENV", "-genvnone, when it is none",
     [](Draft& d, Given g) {
       if (g.values[0] == "none" && !d.common.inheritance) inherit_none(d, g);
     },
     When::always, mpich_hydra},
    {"I_MPI_GTOOL", "-gtool", [](Draft& d, Given g) { d.bypass(g, intel_mpi); }, When::always,
     intel_mpi},
    {"I_MPI_HYDRA_HOST_FILE", "--hostfile", read_host_file, When::always, intel_mpi},
    {"I_MPI_HYDRA_HOSTS_GROUP", "-hosts", add_launch_hosts, When::always, intel_mpi},
    {"I_MPI_PERHOST", "-ppn", set_per_node_wrapping, When::always, intel_mpi},
    {"I_MPI_MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT", "--timeout", set_timeout, When::always, intel_mpi},
    {"I_MPI_JOB_TIMEOUT_SIGNAL", "The number of the signal that ranks get at the timeout",
     set_timeout_signal, When::always, intel_mpi},
};

void apply_setting(Draft& draft, const ImpliedOption& row, const GivenOption& given, Source from) {
  if (given.values[0].empty()) return;
  if (row.when != When::always) {
    // A false that is given here must still override a true from a weaker source.
    draft.source = from;
    draft.given = &given;
    draft.scope = &draft.common;
    bool wanted = false;
    locating_errors([&] { return describe(given); },
                    [&] {
                      const auto number = to_integer(given.values[0]);
                      wanted = (number ? number != 0 : parse_truth(given.values[0])) ==
                               (row.when == When::if_true);
                    });
    if (!draft.claim(row.names, true) || !wanted) return;
  }
  draft.apply(given, row.apply, from);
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
      row.apply == read_host_file ? apply() : draft.unless_unreadable(apply);
    }
  }
  if ((only(draft.library.family) & intel_mpi) != 0) bind_by_pin_variables(draft);
  if (!is_open_mpi(draft.library.family)) return;
  for (const std::string_view prefix : {"OMPI_MCA_", "PRTE_MCA_"}) {
    for (auto at = draft.environment.lower_bound(prefix);
         at != draft.environment.end() && at->first.starts_with(prefix); ++at) {
      if (const ImpliedOption* row = find_parameter(at->first.substr(prefix.size()))) {
        apply_setting(draft, *row, {nullptr, at->first, {at->second}, ""}, Source::environment);
      }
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
      const Handler handler = given.option->apply;
      if (given.option->topic != Topic::environment || !handler || handler == add_tune_files) {
        throw Error(fmt::format("{} cannot be in a tune file", given.spelling),
                    "it holds -x and --mca options");
      }
      draft.apply(given, handler, Source::tune_file);
    }
  };
  std::string text;
  const auto read = [&] { text = read_required(draft.read, path, "tune file"); };
  draft.dialect == Dialect::openmpi4 ? draft.unless_unreadable(read) : read();
  for_each_line(path, text, read_line);
  apply_parameters(draft, Source::tune_file);
}

// The library reads the other parameters from this file itself.
void apply_parameter_file(Draft& draft, const std::string& path) {
  const auto text = draft.read(path);
  if (!text) return;
  for_each_line(path, *text, [&](std::string_view line, const std::string& origin) {
    const Assignment setting = cut_assignment(without_comment(line));
    const std::string key(trim(setting.name));
    if (!setting.value || find_parameter(key) == nullptr) return;
    draft.parameters.push_back(
        {nullptr, key, {std::string(unquoted(trim(*setting.value)))}, origin});
  });
  apply_parameters(draft, Source::user_file);
}

void apply_hydra_defaults(Draft& draft, const std::string& path) {
  const auto text = draft.read(path);
  if (!text) return;
  for_each_line(path, *text, [&](std::string_view line, const std::string& origin) {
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
    if (row.names.find(name) == std::string_view::npos) continue;
    for (const std::string_view known : split(row.names, " ")) {
      if (known == name) return &row;
    }
  }
  return nullptr;
}

void apply_implied_options(Draft& draft) {
  draft.in_segment = false;
  apply_parameters(draft, Source::parameter);
  apply_variables(draft);
  for (const std::string& path : std::exchange(draft.tune_files, {})) apply_tune_file(draft, path);

  const std::string home(lookup(draft.environment, "HOME").value_or(""));
  if (is_open_mpi(draft.library.family) && !home.empty()) {
    apply_parameter_file(draft, home + "/.openmpi/mca-params.conf");
    if (draft.dialect == Dialect::openmpi5) {
      apply_parameter_file(draft, home + "/.prte/mca-params.conf");
    }
  } else if ((only(draft.library.family) & mpich_hydra) != 0) {
    if (const auto named = lookup(draft.environment, "HYDRA_CONFIG_FILE")) {
      apply_hydra_defaults(draft, std::string(*named));
    } else if (!home.empty()) {
      apply_hydra_defaults(draft, home + "/.mpiexec.hydra.conf");
    }
  }
}

}  // namespace instep::cli
