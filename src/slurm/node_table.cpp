#include "slurm/node_table.h"

#include <strings.h>

#include <algorithm>
#include <unordered_map>

#include "model/error.h"
#include "model/shares.h"
#include "model/text.h"
#include "slurm/configuration.h"
#include "slurm/hostlist.h"

namespace instep::slurm {
namespace {

int number_of(const Configuration& fields, std::string_view key) {
  return static_cast<int>(to_integer(lookup(fields, key).value_or("")).value_or(0));
}

int threads_on_node(const Configuration& fields) {
  const auto factor = [&](std::string_view key) { return std::max(number_of(fields, key), 1); };
  const int sockets = std::max(factor("sockets"), factor("boards") * factor("socketsperboard"));
  return std::max({number_of(fields, "cpus"), number_of(fields, "procs"),
                   sockets * factor("corespersocket") * factor("threadspercore")});
}

int count_ids(std::string_view ids) {
  long long count = 0;
  for (const std::string_view range : split(ids, ",")) {
    count += to_integer(range.substr(range.find('-') + 1)).value_or(0) -
             to_integer(range.substr(0, range.find('-'))).value_or(0) + 1;
  }
  return static_cast<int>(count);
}

std::vector<std::string> names_in(const Configuration& fields, std::string_view key) {
  try {
    return expand_hostlist(lookup(fields, key).value_or(""));
  } catch (const Error&) {
    return {};  // the line is Slurm's to judge
  }
}

}  // namespace

void describe_nodes(const std::vector<std::string>& node_lines, Allocation& job) {
  std::unordered_multimap<std::string_view, JobNode*> by_name;
  for (JobNode& node : job.nodes) by_name.emplace(node.name, &node);
  Configuration defaults;
  for (const std::string& line : node_lines) {
    Configuration fields = defaults;
    parse_assignments(line, fields);
    if (strcasecmp(fields["nodename"].c_str(), "DEFAULT") == 0) {
      defaults = std::move(fields);
      continue;
    }
    const std::vector<std::string> names = names_in(fields, "nodename");
    const std::vector<std::string> hosts = names_in(fields, "nodehostname");
    const std::vector<std::string> addresses = names_in(fields, "nodeaddr");
    const int threads = threads_on_node(fields);
    const int per_core = std::max(number_of(fields, "threadspercore"), 1);
    for (std::size_t i = 0; i < names.size(); ++i) {
      for (auto [at, end] = by_name.equal_range(names[i]); at != end; ++at) {
        JobNode& node = *at->second;
        if (hosts.size() == names.size() && hosts[i] != node.name) node.host_name = hosts[i];
        if (addresses.size() == names.size()) node.address = addresses[i];
        node.configured_threads = threads;
        // The record numbers every thread of the job's cores, whether Slurm counts it or not.
        const int ids = count_ids(node.cpu_ids);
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

bool is_whole(const JobNode& node) { return count_ids(node.cpu_ids) == node.configured_threads; }

void keep_tasks_per_core(const Environment& environment, Allocation& job) {
  const long long each = number_of(environment, "SLURM_NTASKS_PER_CORE");
  if (each <= 0 || job.components.size() != 1) return;
  std::vector<int> tasks;
  std::vector<int> room;
  for (const JobNode& node : job.nodes) {
    tasks.push_back(node.tasks);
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
