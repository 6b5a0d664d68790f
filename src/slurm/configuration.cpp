#include "slurm/configuration.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/replace.hpp>

#include "model/text.h"

namespace instep::slurm {
namespace {

constexpr std::string_view blanks = " \t\r";

std::string lower_cased(std::string_view text) { return boost::to_lower_copy(std::string(text)); }

// Takes the next line off `text`: without its comment and its escapes, and joined to those that
// continue it.
std::string take_line(std::string_view& text) {
  std::string line;
  for (bool continues = true; continues && !text.empty();) {
    const std::string_view part = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    continues = false;
    for (std::size_t i = 0; i < part.size() && part[i] != '#' && !continues; ++i) {
      if (part[i] == '\\') {
        const std::size_t next = part.find_first_not_of(blanks, ++i);
        continues = next == std::string_view::npos || (next > i && part[next] == '#');
      }
      if (!continues) line.push_back(part[i]);
    }
  }
  return line;
}

std::string included_file(std::string_view name, const Configuration& configuration) {
  return boost::replace_all_copy(std::string(name), "%c",
                                 lower_cased(lookup(configuration, "clustername").value_or("")));
}

}  // namespace

void parse_configuration(std::string_view text, Configuration& configuration,
                         const std::function<void(const std::string&)>& include) {
  while (!text.empty()) {
    const std::string line = take_line(text);
    const auto words = split(line, " \t\r=");
    const std::string first = words.size() < 2 ? "" : lower_cased(words[0]);
    if (first == "include" && include) {
      include(included_file(words[1], configuration));
    } else if (first == "nodename") {
      configuration[first].append(line).push_back('\n');
    } else {
      parse_assignments(line, configuration);
    }
  }
}

void parse_assignments(std::string_view line, Configuration& fields) {
  for (std::size_t equals = 0; (equals = line.find('=')) != std::string_view::npos;) {
    const auto keys = split(line.substr(0, equals), blanks);
    line.remove_prefix(std::min(line.find_first_not_of(blanks, equals + 1), line.size()));
    const bool is_quoted = line.starts_with('"');
    line.remove_prefix(is_quoted ? 1 : 0);
    const std::string_view value = line.substr(0, line.find_first_of(is_quoted ? "\"" : blanks));
    line.remove_prefix(std::min(value.size() + 1, line.size()));
    if (keys.size() == 1) fields[lower_cased(keys.front())] = value;
  }
}

void describe_site(const Configuration& configuration, SlurmSite& site) {
  const auto setting = [&](std::string_view key) {
    const auto found = configuration.find(key);
    return found == configuration.end() ? std::string() : lower_cased(found->second);
  };
  const auto flag = [&](std::string_view key, bool by_default) {
    const std::string word = setting(key);
    return word.empty() ? by_default
                        : word == "yes" || word == "true" || word == "up" || word == "1";
  };
  const std::string tracker = setting("proctracktype");
  site.tracker = tracker.empty() ? "cgroup" : tracker.substr(tracker.find('/') + 1);
  site.signals_every_process = site.tracker != "cgroup" || flag("signalchildrenprocesses", false);
  const auto is_given = [](const std::string& value) {
    return !value.empty() && value != "(null)" && value != "none";
  };
  if (const std::string plugin = setting("mpidefault"); is_given(plugin))
    site.default_plugin = plugin;
  site.names_pmix_fence = is_given(setting("pmixcollfence"));
  site.pmix_connects_directly = flag("pmixdirectconn", true);
  site.has_slingshot = setting("switchtype").ends_with("slingshot");
  const std::string tls = setting("tlstype");
  site.uses_tls = is_given(tls) && tls != "tls/none";
  const auto read_number = [&](std::string_view key, int& number) {
    number = static_cast<int>(to_integer(setting(key)).value_or(number));
  };
  read_number("slurmdtimeout", site.slurmd_timeout_seconds);
  read_number("maxtaskspernode", site.max_tasks_per_node);
  const std::string tasks = setting("taskplugin");
  site.sets_frequency_by_mask =
      boost::contains(tasks, "affinity") &&
      !(boost::contains(tasks, "cgroup") && flag("constraincores", false));
  site.has_default_frequency =
      is_given(setting("cpufreqdef")) && setting("cpufreqdef") != "unknown";
  const std::string topology = setting("topologyplugin") + setting("topologyparam");
  const bool ranks_nodes = boost::contains(topology, "rank") || boost::contains(topology, "torus");
  // 24.11 lists a job's nodes in its steps' order. From 26.05 steps follow any topology, unseen.
  site.may_reorder_steps =
      site.version.major == 0 || (site.version < SlurmVersion{24, 11} && ranks_nodes) ||
      (site.version >= SlurmVersion{26, 5} &&
       (is_given(setting("topologyplugin")) || is_given(setting("topologyparam"))));
  const std::string range = setting("srunportrange");
  if (const auto ends = split(range, "-"); ends.size() == 2) {
    site.first_port = static_cast<int>(to_integer(ends[0]).value_or(0));
    site.last_port = static_cast<int>(to_integer(ends[1]).value_or(0));
  }
  const auto lines = split(lookup(configuration, "nodename").value_or(""), "\n");
  site.node_lines.assign(lines.begin(), lines.end());
}

}  // namespace instep::slurm
