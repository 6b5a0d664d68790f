#include "model/family_traits.h"
#include "mpirun/cli/draft.h"
#include "mpirun/cli/text_file.h"

namespace instep::cli {
namespace {

void add_variable(Draft& draft, std::string_view name, std::optional<std::string_view> value) {
  // Shells export names such as BASH_FUNC_module%%, and tools pass every name on.
  if (name.empty() || name[0] == '-' || name.find_first_of("= \t\n") != std::string_view::npos) {
    throw Error(fmt::format("{} is not the name of a variable", shown(name)));
  }
  auto& variables =
      draft.source <= Source::parameter ? draft.scope->segment.variables : draft.default_variables;
  variables.push_back({std::string(name), std::optional<std::string>(value)});
}

void export_item(Draft& draft, std::string_view item) {
  const Assignment variable = cut_assignment(item);
  if (variable.value || !item.ends_with('*')) {
    return add_variable(draft, variable.name, variable.value);
  }
  item.remove_suffix(1);
  for (auto at = draft.environment.lower_bound(item);
       at != draft.environment.end() && at->first.starts_with(item); ++at) {
    draft.budget.spend(1);
    add_variable(draft, at->first, std::nullopt);
  }
}

void set_prefixed(Draft& draft, std::string_view prefix, const std::string& key,
                  std::string_view value) {
  if (key.empty() || key[0] == '-' || key.find_first_of("= ") != std::string::npos) {
    throw Error(fmt::format("{} is not the name of a parameter", shown(key)),
                "give the name and the value as two words: --mca btl ^openib");
  }
  const std::string name = std::string(prefix) + key;
  if (draft.source == Source::tune_file && lookup(draft.environment, name)) return;
  const std::string setting = fmt::format("{}={}", name, value);
  const bool is_repeat = draft.scope->claims.contains(setting);
  if (!draft.claim(key + " in " + std::string(prefix) + "*", is_repeat)) return;
  draft.scope->claims.try_emplace(setting);
  add_variable(draft, name, value);
}

void set_launcher_parameter(Draft& draft, const GivenOption& given, std::string_view prefix) {
  const std::string& key = given.values[0];
  const std::string value(unquoted(given.values[1]));
  if (find_parameter(key) == nullptr) return set_prefixed(draft, prefix, key, value);
  draft.parameters.push_back({nullptr, key, {value}, given.origin});
}

// With no value, the list of names is empty.
template <Inheritance::Mode mode>
void inherit(Draft& draft, Use given) {
  Inheritance inheritance{mode, {}};
  if (!given.values.empty()) append(inheritance.names, split(given.values[0], ", "));
  if (draft.dialect == Dialect::intel) draft.scope->inheritance = inheritance;  // the last counts
  draft.settle("which variables are inherited", draft.scope->inheritance, inheritance);
}

constexpr Handler inherit_only = inherit<Inheritance::Mode::only_names>;
constexpr Handler inherit_all_but = inherit<Inheritance::Mode::all_but_names>;

void extend_variable(Draft& draft, std::string_view name, std::string_view addition,
                     std::string_view separator, bool in_front) {
  const std::string_view old = draft.variable(name).value_or("");
  add_variable(draft, name,
               fmt::format("{}{}{}", in_front ? addition : old, old.empty() ? "" : separator,
                           in_front ? old : addition));
}

// "PATH[:]"
void extend_by_option(Draft& draft, const GivenOption& given, bool in_front) {
  const std::string_view word = given.values[0];
  if (word.size() < 4 || !word.ends_with(']') || word[word.size() - 3] != '[') {
    throw Error("the name has no separator", "write it as PATH[:]");
  }
  extend_variable(draft, word.substr(0, word.size() - 3), given.values[1],
                  word.substr(word.size() - 2, 1), in_front);
}

void withhold_variable(Draft& draft, Use given) {
  auto& inheritance = draft.scope->inheritance;
  if (!inheritance) inheritance = draft.common.inheritance.value_or(Inheritance{});
  const bool lists_kept = inheritance->mode == Inheritance::Mode::only_names;
  const std::string& pattern = given.values[0];
  const std::string stem = pattern.substr(0, pattern.find('*'));
  for (auto at = draft.environment.lower_bound(stem);
       at != draft.environment.end() && at->first.starts_with(stem); ++at) {
    if (stem == pattern && at->first != stem) break;
    draft.budget.spend(1);
    std::erase(inheritance->names, at->first);
    if (!lists_kept) inheritance->names.push_back(at->first);
  }
}

void display_transports(Draft& draft, Use given) {
  extend_variable(draft, "OMPI_MCA_ompi_display_comm",
                  lower(given.spelling).ends_with("finalize") ? "mpi_finalize" : "mpi_init", ",",
                  false);
}

void export_variable(Draft& draft, Use given) {
  if (draft.dialect == Dialect::openmpi5) draft.widen_if_leading();
  export_item(draft, given.values[0]);
}

void set_variable(Draft& draft, Use given) {
  if (given.values.size() == 2) return add_variable(draft, given.values[0], given.values[1]);
  const Assignment variable = cut_assignment(given.values[0]);
  add_variable(draft, variable.name, variable.value);
}

void set_parameter(Draft& draft, Use given) { set_launcher_parameter(draft, given, "OMPI_MCA_"); }

void inherit_all(Draft& draft, Use) {
  // It is the default, and scripts give it beside a list.
  if (!draft.scope->inheritance) draft.scope->inheritance.emplace();
}

void set_interface(Draft& draft, Use given) {
  if (!draft.claim("the network interface", true)) return;
  add_variable(draft, traits_of(draft.library.family).interface_variable, given.values[0]);
}

void add_tune_files(Draft& draft, Use given) {
  if (draft.dialect == Dialect::intel) {
    return add_variable(draft, "I_MPI_TUNING_BIN", given.values[0]);
  }
  append(draft.tune_files, split(given.values[0], ","));
}

// clang-format off
constexpr Option environment_table[] = {
  {"-x", "NAME[=VALUE]", "Set a variable, or pass it on; NAME may end in *",
   export_variable, Scope::program, Offer::variable},
  {"-env", "NAME VALUE", "Set a variable for the program; NAME=VALUE is one word",
   set_variable, Scope::program, Offer::variable, "", Arity::pair_or_assignment},
  {"-genv", "NAME VALUE", "Set a variable for every program",
   set_variable, Scope::launch, Offer::variable, "", Arity::pair_or_assignment},
  {"--prepend-env", "NAME[C] VALUE", "Put VALUE, and the character C, before a variable's value",
   [](Draft& d, Use u) { extend_by_option(d, u, true); },
   Scope::leading, Offer::variable, "", Arity::two},
  {"--append-env", "NAME[C] VALUE", "Put C and VALUE after a variable's value",
   [](Draft& d, Use u) { extend_by_option(d, u, false); },
   Scope::leading, Offer::variable, "", Arity::two},
  {"--unset-env", "NAME", "Keep a variable from the program; NAME may end in *",
   withhold_variable, Scope::leading, Offer::variable},
  {"--mca --omca", "KEY VALUE", "Set Open MPI's parameter OMPI_MCA_KEY",
   set_parameter, Scope::leading, Offer::nothing, "", Arity::two},
  {"--gmca --gomca", "KEY VALUE", "Set OMPI_MCA_KEY for every program",
   set_parameter, Scope::launch, Offer::nothing, "", Arity::two},
  {"--pmixmca --gpmixmca", "KEY VALUE", "Set PMIX_MCA_KEY",
   [](Draft& d, Use u) { set_prefixed(d, "PMIX_MCA_", u.values[0], unquoted(u.values[1])); },
   Scope::launch, Offer::nothing, "", Arity::two},
  {"--prtemca", "KEY VALUE", "Set PRTE_MCA_KEY",
   [](Draft& d, Use u) { set_launcher_parameter(d, u, "PRTE_MCA_"); },
   Scope::launch, Offer::nothing, "", Arity::two},
  {"--tune -am --amca", "FILES", "Read -x and --mca settings; under Intel MPI, name a tuning file",
   add_tune_files, Scope::launch, Offer::file},
  {"-envall", "", "Let the program inherit every variable, which is the default",
   inherit_all, Scope::program},
  {"-genvall -export -export-all", "", "Let every program inherit every variable", inherit_all},
  {"-envlist", "NAMES", "Let the program inherit only these variables",
   inherit_only, Scope::program, Offer::variable},
  {"-genvlist", "NAMES", "Let every program inherit only these variables",
   inherit_only, Scope::launch, Offer::variable},
  {"-envexcl", "NAMES", "Keep these variables from the program",
   inherit_all_but, Scope::program, Offer::variable},
  {"-genvexcl", "NAMES", "Keep these variables from every program",
   inherit_all_but, Scope::launch, Offer::variable},
  {"-envnone", "", "Let the program inherit no variable", inherit_only, Scope::program},
  {"-genvnone", "", "Let no program inherit a variable", inherit_only},
  {"--torch-env", "", "Set RANK, WORLD_SIZE, MASTER_ADDR and the rest that torch.distributed reads"},
  {"-iface", "NAME", "Tell the library to use this network interface for TCP", set_interface},
  {"--initial-errhandler", "NAME", "Set Open MPI's initial error handler",
   [](Draft& d, Use u) { set_prefixed(d, "OMPI_MCA_", "mpi_initial_errhandler", u.values[0]); },
   Scope::launch, Offer::nothing, "mpi_errors_are_fatal mpi_errors_abort mpi_errors_return"},
  {"--stream-buffering", "MODE", "Set Open MPI's buffering of output: 0 none, 1 lines, 2 full",
   [](Draft& d, Use u) { set_prefixed(d, "OMPI_MCA_", "ompi_stream_buffering", u.values[0]); },
   Scope::launch, Offer::nothing, "0 1 2"},
  {"--display-comm --display-comm-finalize", "", "Have Open MPI print its transports",
   display_transports},
  {"-ilp64", "", "Preload Intel MPI's library for 8-byte integers",
   [](Draft& d, Use) { extend_variable(d, "LD_PRELOAD", "libmpi_ilp64.so", ":", true); }},
  {"--memory-alloc-kinds", "KINDS", "Ask the library for these kinds of memory",
   [](Draft& d, Use u) {
     set_prefixed(d, "OMPI_MCA_", "mpi_memory_alloc_kinds", u.values[0]);
     if (!is_open_mpi(d.library.family)) d.hand_over(u, mpich_hydra);
   }},
};
// clang-format on

}  // namespace

constinit const Rows environment_rows = environment_table;

void export_variable_list(Draft& draft, Use given) {
  constexpr std::string_view name = "OMPI_MCA_mca_base_env_list_delimiter";
  std::string_view delimiter = lookup(draft.environment, name).value_or(";");
  for (const Variable& variable : draft.common.segment.variables) {
    if (variable.name == name && variable.value) delimiter = *variable.value;
  }
  if (!draft.claim("mca_base_env_list", true)) return;
  draft.source = Source::implied;
  for (const std::string_view item : split(given.values[0], delimiter)) export_item(draft, item);
}

}  // namespace instep::cli
