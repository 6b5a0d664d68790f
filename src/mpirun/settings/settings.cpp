#include "mpirun/settings/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/text.h"
#include "mpirun/cli/cli.h"
#include "mpirun/cli/handlers.h"
#include "mpirun/cli/text_file.h"
#include "mpirun/cli/values.h"
#include "quirks/quirks.h"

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

std::string passed_over(Origin origin, Text kind, Text typed, const std::vector<Text>& known) {
  const auto guess = nearest(typed, known);
  return fmt::format("{}: unknown {} {} is ignored{}", origin, kind, shown(typed),
                     guess ? fmt::format("; did you mean {}?", *guess) : "");
}

Setting<std::string> plugin_setting(Text value, Origin origin) {
  const std::string name = lower(value);
  if (!is_variable_name(name)) {
    throw Error(fmt::format("{} is not the name of a plugin", shown(value)),
                "srun --mpi=list shows the choices; auto lets instep choose");
  }
  return {name == "auto" ? "" : name, origin};
}

template <Family family>
void set_plugin_for(Settings& settings, Text value, Origin origin) {
  settings.plugin_for[family] = plugin_setting(value, origin);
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
  std::vector<Text> known;
  for (const quirks::Row& row : quirks::rows()) known.push_back(row.name);
  for (const Text typed : split(value, " \t,")) {
    if (std::count(known.begin(), known.end(), lower(typed)) > 0) {
      settings.workarounds[lower(typed)] = {on, origin};
    } else {
      settings.warnings.push_back(passed_over(origin, "workaround", typed, known));
    }
  }
}

constexpr SettingKey setting_table[] = {
    {"route", "INSTEP_ROUTE", "--route", false,
     [](Settings& s, Text v, Origin o) {
       s.route = {parse_keyword(v, route_names), o};
     }},
    {"library", "INSTEP_LIBRARY", "--library", false,
     [](Settings& s, Text v, Origin o) {
       s.library = {parse_keyword(v, library_names), o};
     }},
    {"mpi", "INSTEP_MPI", "--mpi", false,
     [](Settings& s, Text v, Origin o) { s.plugin = plugin_setting(v, o); }},
    {"mpi_openmpi", "INSTEP_MPI_OPENMPI", "", false, set_plugin_for<Family::openmpi>},
    {"mpi_mpich", "INSTEP_MPI_MPICH", "", false, set_plugin_for<Family::mpich>},
    {"mpi_intel", "INSTEP_MPI_INTEL", "", false, set_plugin_for<Family::intel>},
    {"mpi_mvapich", "INSTEP_MPI_MVAPICH", "", false, set_plugin_for<Family::mvapich>},
    {"bind_to", "INSTEP_BIND_TO", "", false,
     [](Settings& s, Text v, Origin o) {
       s.default_binding = {lower(v) == "auto" ? std::nullopt : std::optional(parse_binding(v)), o};
     }},
    {"srun_arg", "INSTEP_SRUN_ARGS", "--srun-arg", true,
     [](Settings& s, Text v, Origin o) {
       s.srun_arguments.push_back({std::string(v), o});
     }},
    {"env_strip", "INSTEP_ENV_STRIP", "", true, add_name_rules<ExtraRule::Action::strip>},
    {"env_keep", "INSTEP_ENV_KEEP", "", true, add_name_rules<ExtraRule::Action::keep>},
    {"env_set", "INSTEP_ENV_SET", "", true, add_value_rule<ExtraRule::Action::set>},
    {"env_default", "INSTEP_ENV_DEFAULT", "", true, add_value_rule<ExtraRule::Action::set_default>},
    {"oversubscribe", "INSTEP_OVERSUBSCRIBE", "", false,
     [](Settings& s, Text v, Origin o) {
       s.oversubscription = {parse_keyword(v, oversubscription_names), o};
     }},
    {"in_place", "INSTEP_IN_PLACE", "", false,
     [](Settings& s, Text v, Origin o) {
       s.in_place = {parse_truth(v), o};
     }},
    {"common_parent", "INSTEP_COMMON_PARENT", "", false,
     [](Settings& s, Text v, Origin o) {
       s.common_parent = {lower(v) == "auto" ? std::nullopt : std::optional(parse_truth(v)), o};
     }},
    {"queue", "INSTEP_QUEUE", "--queue", false,
     [](Settings& s, Text v, Origin o) {
       s.queue = {parse_truth(v), o};
     }},
    {"grace", "INSTEP_GRACE", "--grace", false,
     [](Settings& s, Text v, Origin o) {
       constexpr int one_day = 86'400;
       s.grace_seconds = {parse_number(v, 0, one_day), o};
     }},
    {"stall_timeout", "INSTEP_STALL_TIMEOUT", "--stall-timeout", false,
     [](Settings& s, Text v, Origin o) {
       s.stall_seconds = {parse_time_limit(v), o};
     }},
    {"time_limit_stacks", "INSTEP_TIME_LIMIT_STACKS", "", false,
     [](Settings& s, Text v, Origin o) {
       s.stacks_at_time_limit = {parse_truth(v), o};
     }},
    {"workaround_off", "INSTEP_WORKAROUND_OFF", "", true, switch_workarounds<false>},
    {"workaround_on", "INSTEP_WORKAROUND_ON", "", true, switch_workarounds<true>},
    {"syslog", "", "", false,
     [](Settings& s, Text v, Origin o) {
       s.syslog = {parse_truth(v), o};
     }},
};

void apply_line(Settings& settings, Text line, Origin origin, bool is_site) {
  const Assignment setting = cut_assignment(without_comment(line));
  if (!setting.value) throw Error(shown(line) + " is not a setting", "write it as key = value");
  std::string key = lower(trim(setting.name));
  std::replace(key.begin(), key.end(), '-', '_');
  std::vector<Text> keys;
  for (const SettingKey& row : setting_table) {
    keys.push_back(row.key);
    if (row.key != key) continue;
    if (row.variable.empty() && !is_site) {
      throw Error(fmt::format("only the site's file may set {}", row.key));
    }
    const Text value = unquoted(trim(*setting.value));
    if (value.empty()) throw Error(fmt::format("{} has no value", row.key));
    return row.set(settings, value, origin);
  }
  // One file may serve several releases, and a slip in it must not stop a whole cluster.
  settings.warnings.push_back(passed_over(origin, "key", trim(setting.name), keys));
}

void warn_of(Settings& settings, const Error& fault, Text consequence) {
  settings.warnings.push_back(fmt::format("{}{}; {}", fault.what(),
                                          fault.advice().empty() ? "" : " (" + fault.advice() + ")",
                                          consequence));
}

// A slip in the site's file must not stop a whole cluster.
void apply_site_file(Settings& settings, const std::string& path, Text text) {
  settings.site_file = path;
  for_each_line(path, text, [&](Text line, Origin origin) {
    try {
      locating_errors([&] { return origin; }, [&] { apply_line(settings, line, origin, true); });
    } catch (const Error& fault) {
      warn_of(settings, fault, "the line is ignored");
    }
  });
}

struct SettingsFile {
  std::string path;
  std::string text;
};

std::optional<SettingsFile> first_of(const std::vector<std::string>& paths,
                                     const FileReader& read) {
  for (const std::string& path : paths) {
    if (auto text = read(path)) return SettingsFile{path, std::move(*text)};
  }
  return std::nullopt;
}

std::vector<std::string> installed_site_files(const std::string& prefix) {
  return {prefix + "/etc/instep.conf", "/etc/instep.conf"};
}

void apply_settings_files(Settings& settings, const Environment& environment,
                          const std::string& prefix, const FileReader& read) {
  const auto variable = [&](Text name) {
    return std::string(lookup(environment, name).value_or(""));
  };
  std::optional<SettingsFile> users;
  std::string directory = variable("XDG_CONFIG_HOME");
  if (directory.empty() && !variable("HOME").empty()) directory = variable("HOME") + "/.config";
  try {
    const std::string named = variable("INSTEP_SITE_CONFIG");
    if (const auto file =
            first_of(named.empty() ? installed_site_files(prefix) : std::vector{named}, read)) {
      apply_site_file(settings, file->path, file->text);
    } else if (!named.empty()) {
      throw Error(fmt::format("INSTEP_SITE_CONFIG names {}, which does not exist", shown(named)));
    }
  } catch (const Error& fault) {
    warn_of(settings, fault, "the site's settings are ignored");
  }
  try {
    if (!directory.empty()) users = first_of({directory + "/instep/instep.conf"}, read);
  } catch (const Error& fault) {
    warn_of(settings, fault, "your settings are ignored");
  }
  if (!users) return;
  for_each_line(users->path, users->text,
                [&](Text line, Origin origin) { apply_line(settings, line, origin, false); });
}

bool asks_for_syslog(const std::vector<std::string>& paths, const FileReader& read) {
  Settings settings;
  try {
    if (const auto file = first_of(paths, read)) apply_site_file(settings, file->path, file->text);
  } catch (const Error&) {
    return false;
  }
  return settings.syslog.value;
}

void apply_settings_variables(Settings& settings, const Environment& environment) {
  for (const SettingKey& row : setting_table) {
    const Text value = trim(lookup(environment, row.variable).value_or(""));
    if (value.empty() || row.variable.empty()) continue;
    const std::string origin(row.variable);
    const auto words =
        row.is_repeatable ? words_of(value, Quotes::group) : std::vector{std::string(value)};
    for (const std::string& word : words) {
      locating_errors([&] { return origin; }, [&] { row.set(settings, word, origin); });
    }
  }
}

void apply_settings_options(Settings& settings, const std::vector<GivenOption>& all) {
  for (const GivenOption& given : all) {
    for (const SettingKey& row : setting_table) {
      if (row.option != given.option->name()) continue;
      const std::string origin = given.origin.empty() ? std::string(row.option) : given.origin;
      locating_errors(
          [&] { return describe(given); },
          [&] { row.set(settings, given.values.empty() ? "yes" : Text(given.values[0]), origin); });
    }
  }
}

}  // namespace

std::span<const SettingKey> setting_keys() { return setting_table; }

Settings read_settings(const CommandLine& line, const Environment& environment,
                       const std::string& installation_prefix, const FileReader& read) {
  Settings settings;
  apply_settings_files(settings, environment, installation_prefix, read);
  apply_settings_variables(settings, environment);
  apply_settings_options(settings, line.shared);
  for (const GivenSegment& segment : line.segments)
    apply_settings_options(settings, segment.options);
  return settings;
}

Settings read_site_file(const std::string& path, std::string_view text) {
  Settings settings;
  apply_site_file(settings, path, text);
  return settings;
}

bool site_keeps_record(const Environment& environment, const std::string& installation_prefix,
                       const FileReader& read) {
  const std::string named(lookup(environment, "INSTEP_SITE_CONFIG").value_or(""));
  return asks_for_syslog(installed_site_files(installation_prefix), read) ||
         (!named.empty() && asks_for_syslog({named}, read));
}

}  // namespace instep::settings
