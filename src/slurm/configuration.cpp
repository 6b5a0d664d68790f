#include "slurm/configuration.h"

#include <boost/algorithm/string/replace.hpp>
#include <unordered_map>

#include "model/error.h"
#include "model/layout.h"
#include "slurm/hostlist.h"

namespace instep::slurm {
namespace {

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

// Reads a line of Key=value words.
void parse_assignments(std::string_view line, Configuration& fields) {
  for (std::size_t equals = 0; (equals = line.find('=')) != std::string_view::npos;) {
    const auto keys = split(line.substr(0, equals), blanks);
    line.remove_prefix(std::min(line.find_first_not_of(blanks, equals + 1), line.size()));
    const bool is_quoted = line.starts_with('"');
    line.remove_prefix(is_quoted ? 1 : 0);
    const std::string_view value = line.substr(0, line.find_first_of(is_quoted ? "\"" : blanks));
    line.remove_prefix(std::min(value.size() + 1, line.size()));
    if (keys.size() == 1) fields[lower(keys.front())] = value;
  }
}

int threads_on_node(const Configuration& fields) {
  const auto factor = [&](std::string_view key) {
    return std::max(to_int(value_of(fields, key)), 1);
  };
  const int sockets = std::max(factor("sockets"), factor("boards") * factor("socketsperboard"));
  return std::max({factor("cpus"), factor("procs"),
                   sockets * factor("corespersocket") * factor("threadspercore")});
}

std::vector<std::string> names_in(const Configuration& fields, std::string_view key) {
  try {
    return expand_hostlist(lookup(fields, key).value_or(""));
  } catch (const Error&) {
    return {};  // the line is Slurm's to judge
  }
}

}  // namespace

void parse_configuration(std::string_view text, Configuration& configuration,
                         const std::function<void(const std::string&)>& include) {
  while (!text.empty()) {
    const std::string line = take_line(text);
    const auto words = split(line, " \t\r=");
    const std::string first = words.size() < 2 ? "" : lower(words[0]);
    if (first == "include" && include) {
      const std::string cluster = lower(value_of(configuration, "clustername"));
      include(boost::replace_all_copy(std::string(words[1]), "%c", cluster));
    } else if (first == "nodename") {
      configuration[first].append(line).push_back('\n');
    } else {
      parse_assignments(line, configuration);
    }
  }
}

void describe_site(const Configuration& configuration, SlurmSite& site) {
  const auto setting = [&](std::string_view key) { return lower(value_of(configuration, key)); };
  const auto flag = [&](std::string_view key, bool by_default) {
    return setting(key) == "up" ||
           to_bool(setting(key)).value_or(by_default && setting(key).empty());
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
  site.slurmd_timeout_seconds = to_int(setting("slurmdtimeout"), site.slurmd_timeout_seconds);
  site.max_tasks_per_node = to_int(setting("maxtaskspernode"), site.max_tasks_per_node);
  const std::string tasks = setting("taskplugin");
  site.sets_frequency_by_mask =
      contains(tasks, "affinity") && !(contains(tasks, "cgroup") && flag("constraincores", false));
  site.has_default_frequency =
      is_given(setting("cpufreqdef")) && setting("cpufreqdef") != "unknown";
  const std::string topology = setting("topologyplugin") + setting("topologyparam");
  const bool ranks_nodes = contains(topology, "rank") || contains(topology, "torus");
  // 24.11 lists a job's nodes in its steps' order. From 26.05 steps follow any topology, unseen.
  site.may_reorder_steps =
      site.version.major == 0 || (site.version < SlurmVersion{24, 11} && ranks_nodes) ||
      (site.version >= SlurmVersion{26, 5} &&
       (is_given(setting("topologyplugin")) || is_given(setting("topologyparam"))));
  const std::string range = setting("srunportrange");
  if (const auto ends = split(range, "-"); ends.size() == 2) {
    site.first_port = to_int(ends[0]);
    site.last_port = to_int(ends[1]);
  }
  const auto lines = split(lookup(configuration, "nodename").value_or(""), "\n");
  site.node_lines.assign(lines.begin(), lines.end());
}

void describe_nodes(const std::vector<std::string>& node_lines, Allocation& job) {
  std::unordered_multimap<std::string_view, JobNode*> by_name;
  for (JobNode& node : job.nodes) by_name.emplace(node.name, &node);
  Configuration defaults;
  for (const std::string& line : node_lines) {
    Configuration fields = defaults;
    parse_assignments(line, fields);
    if (lower(fields["nodename"]) == "default") {
      defaults = std::move(fields);
      continue;
    }
    const std::vector<std::string> names = names_in(fields, "nodename");
    const std::vector<std::string> hosts = names_in(fields, "nodehostname");
    const std::vector<std::string> addresses = names_in(fields, "nodeaddr");
    const int threads = threads_on_node(fields);
    const int per_core = std::max(to_int(value_of(fields, "threadspercore")), 1);
    for (std::size_t i = 0; i < names.size(); ++i) {
      for (auto [at, end] = by_name.equal_range(names[i]); at != end; ++at) {
        JobNode& node = *at->second;
        if (hosts.size() == names.size() && hosts[i] != node.name) node.host_name = hosts[i];
        if (addresses.size() == names.size()) node.address = addresses[i];
        node.configured_threads = threads;
        // The record numbers every thread of the job's cores, whether Slurm counts it or not.
        const int ids = static_cast<int>(expand_ranges(node.cpu_ids).size());
        const bool by_core = job.components[node.component].one_thread_per_core;
        if (by_core && ids == node.cpus && ids % per_core == 0 &&
            node.tasks * job.components[node.component].cpus_per_task <= ids / per_core) {
          node.cpus = ids / per_core;
        }
        node.cpus_per_core =
            by_core ? 1 : std::max(ids > 0 ? per_core * node.cpus / ids : per_core, 1);
      }
    }
  }
}

bool is_whole(const JobNode& node) {
  return std::ssize(expand_ranges(node.cpu_ids)) == node.configured_threads;
}

void keep_tasks_per_core(const Environment& environment, Allocation& job) {
  const long long each = to_int(value_of(environment, "SLURM_NTASKS_PER_CORE"));
  if (each <= 0 || job.components.size() != 1) return;
  std::vector<int> tasks = map_list(job.nodes, &JobNode::tasks);
  std::vector<int> room;
  for (const JobNode& node : job.nodes) {
    const long long most = std::min<long long>(each * (node.cpus / node.cpus_per_core),
                                               node.cpus / job.components.front().cpus_per_task);
    room.push_back(node.tasks > 0 ? static_cast<int>(most) : 0);
  }
  if (sum_of(tasks) > sum_of(room) ||
      std::equal(tasks.begin(), tasks.end(), room.begin(), std::less_equal{})) {
    return;
  }
  tasks = deal_in_turn(static_cast<int>(sum_of(tasks)), room);
  for (std::size_t i = 0; i < tasks.size(); ++i) job.nodes[i].tasks = tasks[i];
}

}  // namespace instep::slurm
