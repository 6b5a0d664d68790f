#include "settings/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/cli.h"
#include "cli/handlers.h"
#include "cli/text_file.h"
#include "cli/values.h"
#include "model/text.h"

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
    {"syslog", "", "", false,
     [](Settings& s, Text v, Origin o) {
       s.syslog = {parse_truth(v), o};
     }},
};

const SettingKey& find_key(Text typed) {
  std::string key = lower(typed);
  std::replace(key.begin(), key.end(), '-', '_');
  std::vector<Text> keys;
  for (const SettingKey& row : setting_table) {
    if (row.key == key) return row;
    keys.push_back(row.key);
  }
  const auto guess = nearest(key, keys);
  throw Error("unknown key " + shown(typed),
              (guess ? fmt::format("did you mean {}? ", *guess) : "") + "see instep.conf(5)");
}

void apply_settings_file(Settings& settings, const std::string& path, Text text, bool is_site) {
  for_each_line(path, text, [&](Text line, Origin origin) {
    const Assignment setting = cut_assignment(without_comment(line));
    if (!setting.value) throw Error(shown(line) + " is not a setting", "write it as key = value");
    const SettingKey& row = find_key(trim(setting.name));
    if (row.variable.empty() && !is_site) {
      throw Error(fmt::format("only the site's file may set {}", row.key));
    }
    const Text value = unquoted(trim(*setting.value));
    if (value.empty()) throw Error(fmt::format("{} has no value", row.key));
    row.set(settings, value, origin);
  });
}

void apply_settings_files(Settings& settings, const Environment& environment,
                          const std::string& prefix, const FileReader& read) {
  const auto variable = [&](Text name) {
    return std::string(lookup(environment, name).value_or(""));
  };
  const auto apply_if_there = [&](const std::string& path, bool is_site) {
    const auto text = read(path);
    if (text) apply_settings_file(settings, path, *text, is_site);
    return text.has_value();
  };
  if (const std::string named = variable("INSTEP_SITE_CONFIG"); named.empty()) {
    if (!apply_if_there(prefix + "/etc/instep.conf", true))
      apply_if_there("/etc/instep.conf", true);
  } else if (!apply_if_there(named, true)) {
    throw Error(fmt::format("INSTEP_SITE_CONFIG names {}, which does not exist", shown(named)));
  }
  std::string directory = variable("XDG_CONFIG_HOME");
  if (directory.empty() && !variable("HOME").empty()) directory = variable("HOME") + "/.config";
  if (!directory.empty()) apply_if_there(directory + "/instep/instep.conf", false);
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

}  // namespace instep::settings
