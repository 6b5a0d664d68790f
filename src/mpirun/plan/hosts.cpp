#include "mpirun/plan/hosts.h"

#include <set>

#include "model/error.h"
#include "slurm/hostlist.h"

namespace instep::plan {
namespace {

// How many ranks a node takes when nobody names a number for it.
int natural_slots(const Facts& facts, int cpus, int tasks) {
  const auto width = facts.request.binding.cpus_per_rank;
  if (facts.request.binding.hwthreads_as_cpus && !facts.job) tasks = cpus;
  if (const auto& list = facts.request.binding.cpu_list; !list.empty() && !facts.job) {
    tasks = std::min(tasks, static_cast<int>(list.size()));
  }
  return width && tasks > 0 ? std::clamp((facts.job ? cpus : tasks) / *width, 1, std::max(tasks, 1))
                            : tasks;
}

}  // namespace

Hosts::Hosts(const Facts& facts) : facts_(facts) {
  const Machine& machine = facts.machine;
  if (!facts.job) {
    nodes_.push_back(
        {machine.name, machine.cpus, natural_slots(facts, machine.cpus, machine.cores)});
    return;
  }
  nodes_.reserve(facts.job->nodes.size());
  for (const JobNode& node : facts.job->nodes) {
    nodes_.push_back(
        {node.name, node.cpus, natural_slots(facts, node.cpus, node.tasks), 0, 0, node.component});
  }
}

std::optional<int> Hosts::find(const std::string& name) {
  if (!names_) names_.emplace(facts_);
  return names_->find(name);
}

int Hosts::node_of(const HostEntry& entry) {
  if (entry.kind == HostEntry::Kind::nth_of_job) {
    if (entry.index < static_cast<int>(nodes_.size())) return entry.index;
    throw Error(fmt::format("{}: there is no node +n{} in {}", entry.origin, entry.index,
                            describe_room(facts_)),
                "+n0 is the first node");
  }
  if (const auto node = find(entry.name)) return *node;
  if (facts_.job) {
    throw Error(fmt::format("{}: host {} is not in {}", entry.origin, quote(entry.name),
                            describe_room(facts_)),
                "name only the job's nodes, or give no hosts and all are used");
  }
  // Nothing is known of another host, so it is taken to be like this one.
  nodes_.push_back({entry.name, 0, nodes_.front().slots});
  const int added = static_cast<int>(nodes_.size()) - 1;
  names_->add(entry.name, added);
  return added;
}

Slots Hosts::slots_of(const HostEntry& entry, int node) const {
  int count = entry.slots.value_or(entry.max_slots.value_or(nodes_[node].slots));
  // As under Open MPI, a host file chooses among the job's slots but cannot add to them.
  const Dialect dialect = facts_.request.dialect;
  if (facts_.job && is_open_mpi(dialect) && !facts_.request.mapping.oversubscribe.value_or(false)) {
    count = std::min(count, std::max(nodes_[node].cpus, nodes_[node].slots));
  }
  return {node, count, entry.max_slots};
}

std::vector<Slots> Hosts::resolve(const HostList& list) {
  std::set<int> left_out;
  std::set<int> named;
  bool names_any = false;
  for (const HostEntry& entry : list.entries) {
    if (entry.kind == HostEntry::Kind::excluded) {
      if (const auto node = find(entry.name)) left_out.insert(*node);
      continue;
    }
    names_any = true;
    if (entry.kind != HostEntry::Kind::empty) named.insert(node_of(entry));
  }
  if (facts_.request.mapping.skip_launch_node)
    left_out.insert(find(facts_.machine.name).value_or(-1));

  std::vector<Slots> room;
  const auto add_unnamed = [&](const HostEntry& entry) {
    int added = 0;
    for (int node = 0;
         node < static_cast<int>(nodes_.size()) && (entry.index == 0 || added < entry.index);
         ++node) {
      if (left_out.contains(node) || nodes_[node].slots == 0 ||
          (names_any && !named.insert(node).second))
        continue;
      room.push_back(slots_of(entry, node));
      ++added;
    }
    if (added < entry.index) {
      throw Error(fmt::format("{}: it asks for {}, and {} left", entry.origin,
                              counted(entry.index, "empty node"),
                              added == 1 ? "1 is" : std::to_string(added) + " are"));
    }
  };
  if (!names_any) add_unnamed({});
  for (const HostEntry& entry : list.entries) {
    if (entry.kind == HostEntry::Kind::empty) {
      add_unnamed(entry);
    } else if (entry.kind != HostEntry::Kind::excluded && !left_out.contains(node_of(entry))) {
      room.push_back(slots_of(entry, node_of(entry)));
    }
  }
  if (room.empty()) {
    throw Error("no host is left to run on in " + describe_room(facts_),
                "exclude fewer hosts, or drop -nolocal");
  }
  return room;
}

std::string describe_room(const Facts& facts) {
  if (!facts.job)
    return fmt::format("{}, which has {}", facts.machine.name, counted(facts.machine.cpus, "CPU"));
  const long long cpus = sum_of(map_list(facts.job->nodes, &JobNode::cpus));
  constexpr std::size_t longest = 200;
  const std::string list = slurm::hostlist_of(facts.job->nodes, [](auto&) { return true; });
  return fmt::format("job {}, which has {} on {}", facts.job->job_id, counted(cpus, "CPU"),
                     list.size() <= longest ? list : counted(facts.job->nodes.size(), "node"));
}

}  // namespace instep::plan
