#include "binding/node_binding.h"

#include "binding/binding.h"
#include "binding/job_cpus.h"
#include "binding/shares_of_node.h"
#include "model/error.h"

namespace instep::binding {
namespace {

// The threads that a rank needs, if the binding says how wide it is and not where it goes; else 0.
int width_alone(const Binding& binding, const Threads& pool) {
  const Parts parts = binding.cpus_per_rank ? Parts{cpu_level(binding), *binding.cpus_per_rank}
                                            : binding.bind_to.value_or(Parts{});
  if (binding.map_by || binding.ranks_per_part || binding.rank_by || binding.names_cpus() ||
      binding.bind_to.value_or(parts).level > Level::core) {
    return 0;
  }
  const std::vector<Threads> units = parts_of(pool, parts.level);
  return parts.count * static_cast<int>(std::ranges::max(units, {}, &Threads::size).size());
}

class CpuChooser {
 public:
  // The ranks go next to `gpus`, if there are any.
  CpuChooser(const Topology& topology, const LaunchSpec& spec, const NodeSpec& node,
             const std::vector<int>& ranks, std::vector<VisibleGpu> gpus)
      : topology_(topology), spec_(spec), node_(node), ranks_(ranks), gpus_(std::move(gpus)) {}

  std::vector<CpuSet> among_jobs(const Threads& of_job) const {
    const Threads claimed = threads_claimed(of_job, node_.job, node_.claimed);
    if (asks_to_bind(spec_.binding)) return as_asked(spec_.binding.names_cpus() ? of_job : claimed);
    if (!spec_.binds_shares) return std::vector<CpuSet>(ranks_.size());
    return shares(claimed, node_.cpus_per_rank * threads_per_cpu(of_job, node_.job));
  }

  std::vector<CpuSet> without_jobs(const CpuSet& allowed, std::string& warning) const {
    std::vector<CpuSet> unbound(ranks_.size());
    if (!asks_to_bind(spec_.binding)) return unbound;
    std::string reason = "Slurm does not say which CPUs there are the job's";
    // Slurm can be told of CPUs that a node does not have, and then its numbers mean nothing.
    if (std::max(node_.job.node_threads, node_.job.count) > std::ssize(topology_.threads)) {
      try {
        return as_asked(threads_among(topology_.threads, allowed));
      } catch (const Error&) {
        reason = "Slurm counts " + counted(node_.job.count, "CPU") + " there, but they can use " +
                 std::to_string(allowed.size());
      }
    }
    warning = "the ranks on " + node_.name + " are not bound: " + reason;
    return unbound;
  }

 private:
  std::vector<CpuSet> shares(const Threads& pool, int threads_each) const {
    const int count = static_cast<int>(ranks_.size());
    return gpus_.empty() ? share_out(pool, count, threads_each)
                         : share_out_near(topology_, pool, count, threads_each, gpus_,
                                          spec_.binding.gpus_per_rank);
  }

  std::vector<CpuSet> as_asked(const Threads& pool) const {
    Binding binding = spec_.binding;
    // Slurm may have counted hardware threads as CPUs.
    if (spec_.in_job && binding.cpus_per_rank) {
      binding.hwthreads_as_cpus |=
          std::ssize(parts_of(pool, Level::core)) < *binding.cpus_per_rank * std::ssize(ranks_);
    }
    const auto bind = [&](const CpuSet& cpus, const std::vector<int>& ranks) {
      return bind_ranks(topology_, cpus, binding, spec_.dialect, ranks, spec_.layout.size());
    };
    const int width = gpus_.empty() || pool.empty() ? 0 : width_alone(binding, pool);
    std::vector<CpuSet> near = width > 0 ? shares(pool, width) : std::vector<CpuSet>();
    if (near.empty() || near[0].empty()) return bind(cpus_of(pool), ranks_);
    for (std::size_t i = 0; i < near.size(); ++i) near[i] = bind(near[i], {ranks_[i]})[0];
    return near;
  }

  const Topology& topology_;
  const LaunchSpec& spec_;
  const NodeSpec& node_;
  const std::vector<int>& ranks_;
  std::vector<VisibleGpu> gpus_;
};

std::vector<VisibleGpus> visible_by_rank(const Topology& topology, const LaunchSpec& spec,
                                         const std::vector<int>& ranks,
                                         const EnvironmentOf& environment_of) {
  if (spec.binding.gpus_per_rank == 0 && topology.gpus.empty()) {
    return std::vector<VisibleGpus>(ranks.size());
  }
  std::map<std::size_t, VisibleGpus> by_program;
  std::vector<VisibleGpus> visible;
  for (const int rank : ranks) {
    const std::size_t program = program_of(spec.programs, rank);
    if (!by_program.contains(program)) {
      by_program[program] = visible_gpus(topology, environment_of(spec.programs[program]));
    }
    visible.push_back(by_program[program]);
  }
  return visible;
}

// How many ranks as wide as the launch's fit in the job's CPUs before those that it has claimed.
int ranks_before(const NodeSpec& node, int ranks) {
  if (node.claimed.empty()) return 0;
  return node.claimed.front() / std::max(static_cast<int>(node.claimed.size()) / ranks, 1);
}

}  // namespace

bool asks_to_bind(const Binding& binding) {
  return binding.chooses_cpus() && (!binding.unbound || !binding.cpu_list.empty());
}

NodeBinding bind_node(const Topology& topology, const CpuSet& allowed, const LaunchSpec& spec,
                      const NodeSpec& node, const std::vector<int>& ranks,
                      const EnvironmentOf& environment_of) {
  const Threads of_job = threads_of_job(topology, allowed, node.job);
  NodeBinding on_node{.usable = of_job.empty() ? allowed : cpus_of(of_job)};
  if (ranks.empty()) return on_node;

  const int each = spec.binding.gpus_per_rank;
  const std::vector<VisibleGpus> visible = visible_by_rank(topology, spec, ranks, environment_of);
  for (const VisibleGpus& own : visible) require_gpus(own, each, node.name);
  const bool seeks_gpus = each > 0 && std::ranges::count(visible, visible[0]) == std::ssize(ranks);
  const CpuChooser chooser(topology, spec, node, ranks,
                           seeks_gpus ? visible[0].gpus : std::vector<VisibleGpu>());
  std::vector<CpuSet> cpus =
      of_job.empty() ? chooser.without_jobs(allowed, on_node.warning) : chooser.among_jobs(of_job);
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    on_node.by_rank.push_back({ranks[i], cpus[i], {visible[i]}});
  }
  if (each == 0) return on_node;

  std::ranges::replace(cpus, CpuSet(), on_node.usable);
  std::vector<RankGpus> gpus = choose_gpus(topology, cpus, visible, each,
                                           ranks_before(node, static_cast<int>(ranks.size())));
  for (std::size_t i = 0; i < ranks.size(); ++i) on_node.by_rank[i].gpus = std::move(gpus[i]);
  return on_node;
}

std::string draw_node_binding(const std::string& name, const Topology& topology,
                              const NodeBinding& on_node) {
  std::vector<VisibleGpu> gpus;
  std::vector<DrawnRank> ranks;
  for (const RankBinding& own : on_node.by_rank) {
    ranks.push_back({own.rank, own.cpus.empty() ? on_node.usable : own.cpus, own.gpus.names()});
    for (const VisibleGpu& gpu : own.gpus.visible.gpus) {
      if (!contains(gpus, gpu)) gpus.push_back(gpu);
    }
  }
  return draw_node(name, topology, on_node.usable, gpus, ranks);
}

}  // namespace instep::binding
