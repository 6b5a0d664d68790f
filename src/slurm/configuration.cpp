#include "slurm/configuration.h"

#include <algorithm>
#include <cctype>

#include "model/text.h"

namespace instep::slurm {
namespace {

std::string lower_cased(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

}  // namespace

std::vector<std::string> parse_configuration(std::string_view text, Configuration& configuration) {
  std::vector<std::string> includes;
  for (const std::string_view line : split(text, "\n")) {
    const auto words = split(line.substr(0, line.find('#')), " \t\r=\"");
    if (words.size() < 2) continue;
    std::string key = lower_cased(words[0]);
    if (key == "include") {
      includes.emplace_back(words[1]);
    } else if (key == "nodename") {
      configuration[key].append(line.substr(0, line.find('#'))).push_back('\n');
    } else {
      configuration[std::move(key)] = words[1];
    }
  }
  return includes;
}

void parse_assignments(std::string_view line, Configuration& fields) {
  for (const std::string_view word : split(line, " \t\r")) {
    const auto sides = split(word, "=\"");
    if (sides.size() == 2) fields[lower_cased(sides[0])] = sides[1];
  }
}

void describe_site(const Configuration& configuration, SlurmSite& site) {
  const auto setting = [&](std::string_view key) {
    const auto found = configuration.find(key);
    return found == configuration.end() ? std::string() : lower_cased(found->second);
  };
  const std::string tracker = setting("proctracktype");
  site.tracker = tracker.empty() ? "cgroup" : tracker.substr(tracker.find('/') + 1);
  site.signals_every_process =
      site.tracker != "cgroup" || setting("signalchildrenprocesses") == "yes";
  const auto is_given = [](const std::string& value) {
    return !value.empty() && value != "(null)" && value != "none";
  };
  if (const std::string plugin = setting("mpidefault"); is_given(plugin))
    site.default_plugin = plugin;
  site.names_pmix_fence = is_given(setting("pmixcollfence"));
  const std::string tls = setting("tlstype");
  site.uses_tls = is_given(tls) && tls != "tls/none";
  site.slurmd_timeout_seconds =
      static_cast<int>(to_integer(setting("slurmdtimeout")).value_or(site.slurmd_timeout_seconds));
  const std::string range = setting("srunportrange");
  if (const auto ends = split(range, "-"); ends.size() == 2) {
    site.first_port = static_cast<int>(to_integer(ends[0]).value_or(0));
    site.last_port = static_cast<int>(to_integer(ends[1]).value_or(0));
  }
  const auto lines = split(lookup(configuration, "nodename").value_or(""), "\n");
  site.node_lines.assign(lines.begin(), lines.end());
}

SlurmVersion parse_version(std::string_view text) {
  for (const std::string_view word : split(text, " \n")) {
    const auto parts = split(word, ".-");
    const auto part = [&](int index) {
      return static_cast<int>(to_integer(parts[index]).value_or(0));
    };
    if (parts.size() >= 3 && part(0) > 0) return {part(0), part(1), part(2)};
  }
  return {};
}

std::vector<std::string> plugins_in(const std::vector<std::string>& file_names) {
  std::vector<std::string> plugins;
  for (const std::string& name : file_names) {
    if (name.starts_with("mpi_") && name.ends_with(".so"))
      plugins.push_back(name.substr(4, name.size() - 7));
  }
  std::sort(plugins.begin(), plugins.end());
  return plugins;
}

std::vector<std::string> parse_plugin_list(std::string_view text) {
  std::vector<std::string> plugins;
  for (std::string_view line : split(text, "\n")) {
    if (const auto colon = line.rfind(':'); colon != std::string_view::npos)
      line.remove_prefix(colon + 1);
    if (split(line, " \t").size() != 1) continue;
    for (const std::string_view name : split(line, " \t,")) plugins.emplace_back(name);
  }
  std::sort(plugins.begin(), plugins.end());
  return plugins;
}

}  // namespace instep::slurm
