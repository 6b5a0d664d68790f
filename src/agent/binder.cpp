#include "agent/binder.h"

#include <unistd.h>

#include "binding/job_cpus.h"
#include "binding/node_binding.h"
#include "hardware/topology.h"

namespace instep::agent {
namespace {

bool wants_near_memory(const MemoryPolicy& memory) {
  using Kind = MemoryPolicy::Kind;
  return (memory.kind == Kind::bind || memory.kind == Kind::interleave) &&
         memory.numa_nodes.empty();
}

}  // namespace

Binder::Binder(const Assignment& assignment, CpuSet allowed)
    : spec_(assignment.spec),
      node_(assignment.node),
      has_other_topology_(assignment.environment.contains("HWLOC_SYNTHETIC") ||
                          assignment.environment.contains("HWLOC_XMLFILE")),
      allowed_(std::move(allowed)) {}

// Slurm can be told of CPUs that a node does not have, and then its numbers mean nothing.
bool Binder::lacks_promised_cpus() const {
  const long long present =
      topology_ ? std::ssize(topology_->threads) : sysconf(_SC_NPROCESSORS_CONF);
  return (topology_ || !has_other_topology_) &&
         std::max(node_.job.node_threads, node_.job.count) > present;
}

bool Binder::needs_topology(int ranks) const {
  if (binding::asks_to_bind(spec_.binding) || reports() ||
      wants_near_memory(spec_.binding.memory) || spec_.binding.gpus_per_rank > 0) {
    return true;
  }
  if (lacks_promised_cpus()) return false;
  const bool has_all = !spec_.in_job || node_.job.count == std::ssize(allowed_);
  const bool divides = ranks > 1 || node_.cpus_per_rank > 0 || !node_.claimed.empty();
  return !has_all || (spec_.binds_shares && divides);
}

void Binder::look_at_node() {
  if (topology_) return;
  const bool seeks_gpus = spec_.binding.gpus_per_rank > 0 || reports();
  topology_ =
      hardware::load_topology(seeks_gpus ? hardware::Devices::gpus : hardware::Devices::none);
  if (!topology_->is_this_node) allowed_ = binding::cpus_of(topology_->threads);
  of_job_ = binding::threads_of_job(*topology_, allowed_, node_.job);
}

// A rank that is not bound still keeps to the job's CPUs.
RankPlacement Binder::complete(CpuSet cpus) {
  for (const int cpu : cpus) ++ranks_on_cpu_[cpu];
  if (cpus.empty() && of_job_.size() < allowed_.size()) cpus = binding::cpus_of(of_job_);
  RankPlacement placement{std::move(cpus), spec_.binding.memory};
  if (topology_ && wants_near_memory(placement.memory)) {
    const binding::Threads threads = binding::threads_among(
        topology_->threads, placement.cpus.empty() ? allowed_ : placement.cpus);
    placement.memory.numa_nodes = map_list(threads, &Topology::Thread::numa_node);
    sort_unique(placement.memory.numa_nodes);
  }
  return placement;
}

PlacedRanks Binder::place(const std::vector<int>& ranks,
                          const binding::EnvironmentOf& environment_of) {
  PlacedRanks placed{ranks};
  binding::NodeBinding on_node{std::vector<binding::RankBinding>(ranks.size())};
  if (needs_topology(static_cast<int>(ranks.size()))) {
    look_at_node();
    on_node = binding::bind_node(*topology_, allowed_, spec_, node_, ranks, environment_of);
    placed.warning = on_node.warning;
    if (reports()) {
      placed.picture = binding::draw_node_binding(node_.name, *topology_, on_node);
    }
  }
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    RankPlacement& placement = placed.placements.emplace_back(complete(on_node.by_rank[i].cpus));
    if (!topology_) continue;
    if (reports()) {
      const bool is_confined = allowed_.size() < topology_->threads.size();
      const bool shows_allowed =
          placement.cpus.empty() && is_confined && !spec_.binding.chooses_cpus();
      placement.report =
          binding::report_binding(*topology_, shows_allowed ? allowed_ : placement.cpus,
                                  spec_.binding, ranks[i], node_.name, getpid());
    }
    if (!topology_->is_this_node) placement = {.report = std::move(placement.report)};
    placement.gpus = on_node.by_rank[i].gpus;
  }
  const std::vector<CpuSet> chosen = map_list(on_node.by_rank, &binding::RankBinding::cpus);
  if (topology_) placed.localities = binding::localities(*topology_, ranks, chosen);
  return placed;
}

std::vector<Locality> Binder::locate(const std::vector<int>& ranks,
                                     const std::vector<CpuSet>& cpus) const {
  if (!topology_ || !binds()) return {};
  return binding::localities(*topology_, ranks, cpus);
}

void Binder::show_gpus(const RankPlacement& placement, Environment& environment) {
  const int each = spec_.binding.gpus_per_rank;
  if (each == 0) return;
  look_at_node();
  binding::RankGpus own = placement.gpus;
  // A spawned rank chooses alone, and so does one that Slurm has shown GPUs of its own.
  if (const auto visible = binding::visible_gpus(*topology_, environment);
      own.chosen.empty() || own.visible != visible) {
    binding::require_gpus(visible, each, node_.name);
    own = binding::choose_gpus(*topology_, {placement.cpus}, {visible}, each, ranks_given_gpus_)[0];
  }
  ++ranks_given_gpus_;
  binding::show_only(own.visible, own.chosen, environment);
}

RankPlacement Binder::place_spawned() {
  if (!lacks_promised_cpus() && (binds() || spec_.in_job)) look_at_node();
  if (!topology_ || !topology_->is_this_node) return {};
  if (!binds() || of_job_.empty()) return complete({});
  const auto load = [&](const binding::Threads& core) {
    int ranks = 0;
    for (const Topology::Thread& thread : core) ranks = std::max(ranks, ranks_on_cpu_[thread.cpu]);
    return ranks;
  };
  const std::vector<binding::Threads> cores = binding::parts_of(of_job_, Level::core);
  return complete(binding::cpus_of(*std::ranges::min_element(cores, {}, load)));
}

void Binder::vacate(const CpuSet& cpus) {
  for (const int cpu : cpus) ranks_on_cpu_[cpu] = std::max(ranks_on_cpu_[cpu] - 1, 0);
}

}  // namespace instep::agent
