#include "mpirun/settings/settings.h"

#include <boost/algorithm/string/replace.hpp>

#include "mpi/workarounds.h"
#include "mpirun/cli/draft.h"
#include "mpirun/cli/text_file.h"

namespace instep::settings {
namespace {

using namespace cli;
using Text = std::string_view;
using Origin = const std::string&;

constexpr Keyword<std::optional<Route>> route_names[] = {{"auto", std::nullopt},
                                                         {"srun", Route::srun},
                                                         {"native", Route::native},
                                                         {"vendor", Route::vendor},
                                                         {"direct", Route::direct}};

constexpr Keyword<std::optional<Family>> library_names[] = {{"auto", std::nullopt},
                                                            {"openmpi ompi", Family::openmpi},
                                                            {"mpich", Family::mpich},
                                                            {"intel intelmpi impi", Family::intel},
                                                            {"mvapich mvapich2", Family::mvapich},
                                                            {"none", Family::none}};

constexpr Keyword<Oversubscription> oversubscription_names[] = {
    {"dialect", Oversubscription::by_dialect},
    {"allow", Oversubscription::allow},
    {"warn", Oversubscription::warn},
    {"refuse", Oversubscription::refuse}};

constexpr Keyword<bool> hang_actions[] = {{"report", false}, {"end", true}};

// Files of earlier releases may have these, for mechanisms that no longer exist.
constexpr Text retired_keys = "common_parent allow_singletons";
constexpr Text retired_workarounds =
    "pmix_relay pmix_universe pmix_locality pmix_hash prrte_padding prrte_model prrte_inherit";

std::string passed_over(Origin origin, Text kind, Text typed, const std::vector<Text>& known) {
  const auto guess = nearest(typed, known);
  return fmt::format("{}: unknown {} {} is ignored{}", origin, kind, shown(typed),
                     guess ? fmt::format("; did you mean {}?", *guess) : "");
}

std::string plugin_name(Text value) {
  const std::string name = lower(value);
  if (!is_variable_name(name)) {
    throw Error(fmt::format("{} is not the name of a plugin", shown(value)),
                "srun --mpi=list shows the choices; auto lets instep choose");
  }
  return name == "auto" ? "" : name;
}

template <Family family>
void set_plugin_for(Settings& settings, Text value, Origin origin) {
  settings.plugin_for[family] = {plugin_name(value), origin};
  if (settings.plugin_for[family].value.empty()) settings.plugin_for.erase(family);
}

template <ExtraRule::Action action>
void add_name_rules(Settings& settings, Text value, Origin origin) {
  for (const Text pattern : split(value, " \t,")) {
    if (!is_variable_name(pattern.substr(0, pattern.size() - pattern.ends_with('*')))) {
      throw Error(fmt::format("{} is not a variable's name", shown(pattern)),
                  "give a name, or the start of one and *");
    }
    settings.environment_rules.push_back({action, std::string(pattern), "", origin});
  }
}

template <ExtraRule::Action action>
void add_value_rule(Settings& settings, Text text, Origin origin) {
  const Assignment variable = cut_assignment(text);
  if (!variable.value || !is_variable_name(trim(variable.name))) {
    throw Error(fmt::format("{} is not NAME=VALUE", shown(text)));
  }
  settings.environment_rules.push_back({action, std::string(trim(variable.name)),
                                        std::string(unquoted(trim(*variable.value))), origin});
}

// A later release may have dropped a workaround, so a name that is not known stops nothing.
template <bool on>
void switch_workarounds(Settings& settings, Text value, Origin origin) {
  auto known = map_list(workarounds::rows(), &workarounds::Row::name);
  for (const Text typed : split(value, " \t,")) {
    if (contains(known, lower(typed))) {
      settings.workarounds[lower(typed)] = {on, origin};
    } else if (!is_among(lower(typed), retired_workarounds)) {
      settings.warnings.push_back(passed_over(origin, "workaround", typed, known));
    }
  }
}

// Any other word is a mistake, which must not turn instep on for everybody.
void set_mode(Settings& settings, Text value, Origin origin) {
  settings.observes = {lower(value) != "launch", origin};
  if (lower(value) != "launch" && lower(value) != "observe") {
    settings.warnings.push_back(fmt::format(
        "{}: {} is neither launch nor observe, so instep uses observe mode", origin, shown(value)));
  }
}

void add_exceptions(Settings& settings, Text value, Origin) {
  static constexpr Keyword<Text> kinds[] = {
      {"user", "user:"}, {"account", "account:"}, {"partition", "partition:"}};
  for (const Text word : split(value, " \t,")) {
    const auto parts = split(word, ":");
    if (parts.size() != 2)
      throw Error(shown(word) + " is not user:NAME, account:NAME or partition:NAME");
    settings.launches_for.push_back(std::string(parse_keyword(parts[0], kinds)).append(parts[1]));
  }
}

template <auto field, auto parse>
void set(Settings& settings, Text value, Origin origin) {
  settings.*field = {parse(value), origin};
}

template <const auto& keywords>
auto one_of(Text value) {
  return parse_keyword(value, keywords);
}

std::optional<Binding> default_binding(Text value) {
  return lower(value) == "auto" ? std::nullopt : std::optional(parse_binding(value));
}

int node_count(Text value) { return parse_number(value, 0, limits::nodes); }

std::string absolute_path(Text value) {
  if (!value.starts_with('/')) throw Error(shown(value) + " is not an absolute path");
  return std::string(value);
}

void add_srun_argument(Settings& settings, Text value, Origin origin) {
  settings.srun_arguments.push_back({std::string(value), origin});
}

// clang-format off
constexpr SettingKey setting_table[] = {
  {"route", "INSTEP_ROUTE", "--route", false, set<&Settings::route, one_of<route_names>>},
  {"library", "INSTEP_LIBRARY", "--library", false, set<&Settings::library, one_of<library_names>>},
  {"mpi", "INSTEP_MPI", "--mpi", false, set<&Settings::plugin, plugin_name>},
  {"mpi_openmpi", "INSTEP_MPI_OPENMPI", "", false, set_plugin_for<Family::openmpi>},
  {"mpi_mpich", "INSTEP_MPI_MPICH", "", false, set_plugin_for<Family::mpich>},
  {"mpi_intel", "INSTEP_MPI_INTEL", "", false, set_plugin_for<Family::intel>},
  {"mpi_mvapich", "INSTEP_MPI_MVAPICH", "", false, set_plugin_for<Family::mvapich>},
  {"bind_to", "INSTEP_BIND_TO", "", false, set<&Settings::default_binding, default_binding>},
  {"srun_arg", "INSTEP_SRUN_ARGS", "--srun-arg", true, add_srun_argument},
  {"env_strip", "INSTEP_ENV_STRIP", "", true, add_name_rules<ExtraRule::Action::strip>},
  {"env_keep", "INSTEP_ENV_KEEP", "", true, add_name_rules<ExtraRule::Action::keep>},
  {"env_set", "INSTEP_ENV_SET", "", true, add_value_rule<ExtraRule::Action::set>},
  {"env_default", "INSTEP_ENV_DEFAULT", "", true, add_value_rule<ExtraRule::Action::set_default>},
  {"oversubscribe", "INSTEP_OVERSUBSCRIBE", "", false,
   set<&Settings::oversubscription, one_of<oversubscription_names>>},
  {"in_place", "INSTEP_IN_PLACE", "", false, set<&Settings::in_place, parse_truth>},
  {"native_max_nodes", "INSTEP_NATIVE_MAX_NODES", "", false,
   set<&Settings::native_max_nodes, node_count>},
  {"queue", "INSTEP_QUEUE", "--queue", false, set<&Settings::queue, parse_truth>},
  {"grace", "INSTEP_GRACE", "--grace", false, set<&Settings::grace_seconds, parse_duration>},
  {"stall_timeout", "INSTEP_STALL_TIMEOUT", "--stall-timeout", false,
   set<&Settings::stall_seconds, parse_time_limit>},
  {"hang_check", "INSTEP_HANG_CHECK", "", false, set<&Settings::hang_check_seconds, parse_time_limit>},
  {"on_hang", "INSTEP_ON_HANG", "", false, set<&Settings::hang_ends_launch, one_of<hang_actions>>},
  {"torch_env", "INSTEP_TORCH_ENV", "--torch-env", false, set<&Settings::torch_variables, parse_truth>},
  {"time_limit_stacks", "INSTEP_TIME_LIMIT_STACKS", "", false,
   set<&Settings::stacks_at_time_limit, parse_truth>},
  {"crash_frames", "INSTEP_CRASH_FRAMES", "--crash-frames", false,
   set<&Settings::crash_frames, parse_truth>},
  {"skip_probes", "INSTEP_SKIP_PROBES", "", false, set<&Settings::skip_probes, parse_truth>},
  {"workaround_off", "INSTEP_WORKAROUND_OFF", "", true, switch_workarounds<false>},
  {"workaround_on", "INSTEP_WORKAROUND_ON", "", true, switch_workarounds<true>},
  {"mode", "", "", false, set_mode},
  {"launch_for", "", "", true, add_exceptions},
  {"record_directory", "", "", false, set<&Settings::record_directory, absolute_path>},
  {"syslog", "", "", false, set<&Settings::syslog, parse_truth>},
};
// clang-format on

const SettingKey* find_key(Text SettingKey::*column, Text name) {
  const auto* row = std::ranges::find(setting_table, name, column);
  return name.empty() || row == std::end(setting_table) ? nullptr : row;
}

template <typename Work>
void or_warn(Settings& settings, Text consequence, Work work) {
  try {
    work();
  } catch (const Error& fault) {
    const std::string advice = fault.advice().empty() ? "" : " (" + fault.advice() + ")";
    settings.warnings.push_back(fmt::format("{}{}; {}", fault.what(), advice, consequence));
  }
}

// A trial comes first, so that a list with one bad word has no effect at all.
void add_value(Settings& settings, const SettingKey& row, Text text, Origin origin) {
  Settings trial;
  row.set(trial, text, origin);
  row.set(settings, text, origin);
  if (!row.is_repeatable) settings.given[std::string(row.key)] = {std::string(text), origin};
}

// False if its key is retired or unknown.
bool add_line(Settings& settings, Text line, Origin origin, bool is_site) {
  const auto [name, text] = cut_assignment(without_comment(line));
  if (!text) throw Error(shown(line) + " is not a setting", "write it as key = value");
  const Text typed = trim(name);
  const std::string key = boost::replace_all_copy(lower(typed), "-", "_");
  if (is_among(key, retired_keys)) return false;
  const SettingKey* row = find_key(&SettingKey::key, key);
  if (row == nullptr) {
    // One file may serve several releases.
    auto known = map_list(setting_table, &SettingKey::key);
    settings.warnings.push_back(passed_over(origin, "key", typed, known));
    return false;
  }
  if (row->variable.empty() && !is_site)
    throw Error(fmt::format("only the site's file may set {}", row->key));
  const Text value = unquoted(trim(*text));
  if (value.empty()) throw Error(fmt::format("{} has no value", row->key));
  add_value(settings, *row, value, origin);
  return true;
}

// A mistake in the site's file must not stop a whole cluster, so its faults are warnings.
void add_site_line(Settings& settings, Text line, Origin origin) {
  bool is_added = false;
  const auto add = [&] { is_added = add_line(settings, line, origin, true); };
  or_warn(settings, "the line is ignored", [&] { locating_errors([&] { return origin; }, add); });
  // A misspelt key must not turn instep on for everybody.
  if (!is_added && lower(without_comment(line)).ends_with("observe"))
    add_line(settings, "mode = observe", origin, true);
}

// The file that a variable names, if it names one; else the installed one.
Settings from_site(const std::string& named, const std::string& prefix, const FileReader& read) {
  Settings settings;
  const std::vector<std::string> installed{prefix + "/etc/instep.conf", "/etc/instep.conf"};
  for (const std::string& path : named.empty() ? installed : std::vector{named}) {
    try {
      const auto text = read(path);
      if (!text) continue;
      for_each_line(path, *text, [&](Text line, Origin at) { add_site_line(settings, line, at); });
    } catch (const Error& fault) {
      settings.site_trouble = fault.what();
      settings.warnings.push_back(settings.site_trouble + "; the site's settings are ignored");
    }
    settings.site_file = path;
    return settings;
  }
  if (!named.empty())
    settings.warnings.push_back(fmt::format("the site's file {} does not exist", shown(named)));
  return settings;
}

void add_users_file(Settings& settings, const Environment& environment, const FileReader& read) {
  std::string path = value_of(environment, "XDG_CONFIG_HOME");
  if (path.empty() && !value_of(environment, "HOME").empty())
    path = value_of(environment, "HOME") + "/.config";
  if (path.empty()) return;
  path += "/instep/instep.conf";
  std::string text;
  or_warn(settings, "your settings are ignored", [&] { text = read(path).value_or(""); });
  for_each_line(path, text, [&](Text line, Origin at) { add_line(settings, line, at, false); });
}

void add_variables(Settings& settings, const Environment& environment) {
  for (const SettingKey& row : setting_table) {
    const Text value = trim(lookup(environment, row.variable).value_or(""));
    if (value.empty() || row.variable.empty()) continue;
    const std::string origin(row.variable);
    for (const std::string& word :
         row.is_repeatable ? words_of(value, Quotes::group) : std::vector{std::string(value)})
      locating_errors([&] { return origin; }, [&] { add_value(settings, row, word, origin); });
  }
}

void add_option(Settings& settings, const GivenOption& given) {
  const SettingKey* row = find_key(&SettingKey::option, given.option->name());
  if (row == nullptr) return;
  const std::string origin = given.origin.empty() ? std::string(row->option) : given.origin;
  const Text value = given.values.empty() ? "yes" : Text(given.values[0]);
  locating_errors([&] { return describe(given); },
                  [&] { add_value(settings, *row, value, origin); });
}

}  // namespace

std::span<const SettingKey> setting_keys() { return setting_table; }

Settings read_settings(const CommandLine& line, const Environment& environment,
                       const std::string& installation_prefix, const FileReader& read) {
  // From the weakest source to the strongest.
  Settings settings =
      from_site(value_of(environment, "INSTEP_SITE_CONFIG"), installation_prefix, read);
  add_users_file(settings, environment, read);
  add_variables(settings, environment);
  // Debian's mpirun.openmpi and mpiexec.mpich say which MPI they are for.
  if (const std::string& name = line.called_as;
      name.ends_with(".openmpi") || name.ends_with(".mpich"))
    add_value(settings, *find_key(&SettingKey::key, "library"), name.substr(name.find('.') + 1),
              name);
  for_each_option(line, [&](const GivenOption& given) { add_option(settings, given); });
  return settings;
}

Settings read_site_file(const std::string& path, std::string_view text) {
  return from_site(path, "", [&](const std::string&) { return std::string(text); });
}

Settings read_site_settings(const Environment& environment, const std::string& installation_prefix,
                            const FileReader& read) {
  const std::string named = value_of(environment, "INSTEP_SITE_CONFIG");
  Settings settings = from_site(named, installation_prefix, read);
  // A file that cannot be read may ask for observe mode, so it must not turn instep on.
  settings.observes.value |= !settings.site_trouble.empty();
  if (named.empty()) return settings;
  const Settings installed = from_site("", installation_prefix, read);
  settings.syslog.value |= installed.syslog.value;
  if (!installed.record_directory.value.empty())
    settings.record_directory = installed.record_directory;
  return settings;
}

}  // namespace instep::settings
